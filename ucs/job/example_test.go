package job_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/ucxgo/ucxgo/ucs/job"
)

func Example() {
	// A program passes job.Options{}, and gets its own environment and files.
	j, err := job.Read(job.Options{FS: fstest.MapFS{}, Environ: []string{
		"SLURM_JOB_ID=4711", "SLURM_PROCID=5", "SLURM_NTASKS=7",
		"SLURM_LOCALID=1", "SLURM_NODEID=2", "SLURM_TASKS_PER_NODE=2(x3),1",
	}})
	if err != nil {
		log.Fatal(err)
	}
	if j.Rank != nil && j.Size != nil {
		fmt.Printf("%s job %s: rank %d of %d\n", j.Launcher, j.ID, *j.Rank, *j.Size)
	}
	if j.RanksOnNode != nil {
		fmt.Println("ranks on this node:", *j.RanksOnNode)
	}
	// Output:
	// slurm job 4711: rank 5 of 7
	// ranks on this node: 2
}
