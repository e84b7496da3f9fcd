// Package job tells a process its place in a parallel job: its rank, the ranks
// beside it on the node, its RDMA credentials, and the CPUs that it may use.
// docs/jobs.md lists the launchers and what is read from each.
package job

import (
	"errors"
	"io/fs"
)

// Options say where [Read] looks. The zero value is this process and machine.
type Options struct {
	// Environ holds NAME=value entries. Nil means the process's environment.
	Environ []string
	// FS, if not nil, stands for "/".
	FS fs.FS
	// Hostname, if not empty, replaces the machine's.
	Hostname string
}

// Job is what a process knows of its job. An unknown fact is nil or empty.
type Job struct {
	// Launcher is the innermost one: "torchrun", "openmpi", "pals", "hydra",
	// "slurm", "ccm", "alps" or "pbs". The next five facts come from it alone.
	// Variables that only imitate a launcher do not count.
	Launcher string
	ID       string
	// Rank is below Size, and LocalRank below RanksOnNode. Neither count is 0.
	Rank, Size, LocalRank, RanksOnNode *int

	Credentials Credentials
	CPUs        CPUs
}

// Read gathers the facts. Outside a job it finds only the CPUs, which is no error.
//
// The error names each variable or file that holds junk, and wraps a status of
// package ucs. The Job is never nil: it has the facts that the junk left sound.
func Read(o Options) (*Job, error) {
	s := newSource(o)
	j := new(Job)
	ccm := s.ccmCredentials()
	s.place(j, ccm.Cookie != nil)
	j.Credentials = s.credentials(ccm)
	if j.Credentials.Cookie != nil || len(j.Credentials.VNIs) > 0 {
		_, j.Credentials.Allocation = s.first("SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID")
	}
	j.CPUs = s.cpus()
	return j, errors.Join(s.errs...)
}
