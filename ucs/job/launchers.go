package job

import (
	"cmp"
	"fmt"
	"path"
	"slices"
)

// place fills in the facts of the innermost launcher. Inner ones inherit the variables of
// outer ones, so only the local rank shows who started this very process. But Slurm imitates
// PALS, and scripts imitate torchrun, each without the count of ranks on the node.
func (s *source) place(j *Job, ccm bool) {
	s.placeBy(j, ccm, nil)
	var imitations []string
	for last := j; last.RanksOnNode == nil && s.mayBeImitated(last.Launcher); {
		imitations = append(imitations, last.Launcher)
		outer, trial := new(Job), *s
		trial.errs = nil
		trial.placeBy(outer, ccm, imitations)
		if len(trial.errs) > 0 || !mayBeOneProcess(j, outer) {
			return
		}
		if last = outer; outer.RanksOnNode != nil {
			*j = *outer
		}
	}
}

func (s *source) mayBeImitated(launcher string) bool {
	return launcher == "pals" || launcher == "torchrun" && s.env["TORCHELASTIC_RUN_ID"] == ""
}

// mayBeOneProcess reports whether two launchers' facts fit together.
func mayBeOneProcess(inner, outer *Job) bool {
	agree := func(a, b *int) bool { return a == nil || b == nil || *a == *b }
	return inner.LocalRank != nil && outer.LocalRank != nil && agree(inner.Rank, outer.Rank) && agree(inner.Size, outer.Size) &&
		(outer.RanksOnNode == nil || *inner.LocalRank < *outer.RanksOnNode)
}

// placeBy reads the first launcher that is present and not to be skipped.
func (s *source) placeBy(j *Job, ccm bool, skip []string) {
	var rank, size, local, onNode fact
	detect := func(launcher, localRank string) bool {
		if s.env[localRank] == "" || slices.Contains(skip, launcher) {
			return false
		}
		j.Launcher, local = launcher, s.number(0, localRank)
		return true
	}
	read := func(id, rankName, sizeName string, onNodeNames ...string) {
		j.ID, rank, size, onNode = id, s.number(0, rankName), s.number(1, sizeName), s.number(1, onNodeNames...)
	}
	_, slurmID := s.first("SLURM_JOB_ID", "SLURM_JOBID")
	alpsRank, _ := s.first("PMI_FORK_RANK", "ALPS_APP_PE")
	switch {
	case detect("torchrun", "LOCAL_RANK"):
		if read(s.env["TORCHELASTIC_RUN_ID"], "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"); j.ID == "none" {
			j.ID = ""
		}
	case detect("openmpi", "OMPI_COMM_WORLD_LOCAL_RANK"):
		read(s.env["PMIX_NAMESPACE"], "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE")
	case detect("pals", "PALS_LOCAL_RANKID"):
		read(s.env["PALS_APID"], "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE")
	case detect("hydra", "MPI_LOCALRANKID"):
		read("", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS")
	case detect("slurm", "SLURM_LOCALID"):
		j.ID, rank = slurmID, s.number(0, "SLURM_PROCID")
		size, onNode = s.number(1, "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"), s.slurmRanksOnNode()
	case ccm:
		j.Launcher, j.ID = "ccm", cmp.Or(slurmID, s.env["PBS_JOBID"])
		own := path.Join(cmp.Or(s.env["HOME"], "."), ".crayccm", "ccm_nodelist."+cmp.Or(slurmID, "sdb"))
		onNode = s.nodeList(cmp.Or(s.env["PBS_NODEFILE"], own))
	case alpsRank != "":
		j.Launcher, j.ID, rank = "alps", s.env["ALPS_APP_ID"], s.number(0, alpsRank)
	case s.env["PBS_NODEFILE"] != "":
		j.Launcher, j.ID, onNode = "pbs", s.env["PBS_JOBID"], s.nodeList(s.env["PBS_NODEFILE"])
	}
	s.order(&rank, &size, 1)
	s.order(&local, &onNode, 1)
	s.order(&onNode, &size, 0)
	s.order(&local, &size, 1)
	j.Rank, j.Size, j.LocalRank, j.RanksOnNode = rank.value, size.value, local.value, onNode.value
}

// order forgets two facts unless high exceeds low by at least gap, since either
// may be the wrong one.
func (s *source) order(low, high *fact, gap int) {
	if low.value != nil && high.value != nil && *low.value+gap > *high.value {
		s.badVariable(low.name, fmt.Errorf("too large for the count of %d that %s gives", *high.value, high.name))
		*low, *high = fact{}, fact{}
	}
}
