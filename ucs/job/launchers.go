package job

import (
	"cmp"
	"fmt"
	"path"
)

// place fills in the facts of the innermost launcher. Inner ones inherit the
// variables of outer ones, and Slurm imitates some of PALS's, so only the local
// rank shows who started this very process.
func (s *source) place(j *Job, ccm bool) {
	var rank, size, local, onNode fact
	detect := func(launcher, localRank string) bool {
		if s.env[localRank] == "" {
			return false
		}
		j.Launcher, local = launcher, s.number(0, localRank)
		return true
	}
	read := func(id, rankName, sizeName, onNodeName string) {
		j.ID, rank, size, onNode = id, s.number(0, rankName), s.number(1, sizeName), s.number(1, onNodeName)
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
		read(s.env["PALS_APID"], "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE")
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
