// Alltoall has each rank of a job send a block to every other, and check what it
// gets. It runs under any launcher that package job knows:
//
//	mpirun -n 16 alltoall -root node0:13337
//	srun -n 16 alltoall -root node0:13337
//	torchrun --nproc-per-node 16 --no-python alltoall
//
// Whoever reaches rank 0's port may join, unless all ranks have the same
// ALLTOALL_SECRET in their environment.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/job"
)

func main() {
	root := flag.String("root", "", "rank 0's `host:port` (default MASTER_ADDR, at MASTER_PORT + 1)")
	block := flag.Uint("bytes", 4096, "what each rank sends to each other one")
	timeout := flag.Duration("timeout", time.Minute, "when to give up")
	flag.Parse()

	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	address, err := rootAddress(*root, os.Getenv("MASTER_ADDR"), os.Getenv("MASTER_PORT"))
	if err == nil {
		err = run(ctx, ucp.Options{Secret: []byte(os.Getenv("ALLTOALL_SECRET"))}, address, *block, os.Stdout)
	}
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "alltoall:", err)
		os.Exit(1)
	}
}

// rootAddress avoids MASTER_PORT itself, which torchrun's store holds.
func rootAddress(given, masterAddr, masterPort string) (string, error) {
	if given != "" {
		_, _, err := net.SplitHostPort(given)
		return given, err
	}
	port, err := strconv.ParseUint(masterPort, 10, 16)
	if masterAddr == "" || err != nil || port == 65535 {
		return "", errors.New("give -root HOST:PORT, or set MASTER_ADDR and a MASTER_PORT below 65535")
	}
	return net.JoinHostPort(masterAddr, strconv.FormatUint(port+1, 10)), nil
}

// run is the life of one rank.
func run(ctx context.Context, o ucp.Options, root string, block uint, stdout io.Writer) (err error) {
	place, err := job.Read(job.Options{Environ: o.Config.Environ})
	switch {
	case err != nil:
		return err
	case place.Rank == nil || place.Size == nil:
		return errors.New("no launcher has set a rank and a size; start this with mpirun, srun or torchrun")
	case block > 1<<30:
		return errors.New("-bytes is at most 1073741824")
	}
	c, err := ucp.NewContext(o) // it reads the job too, and keeps to this rank's share of the node
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	worker, err := c.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return err
	}

	t := &team{worker: worker, rank: *place.Rank, peers: make([]*ucp.Endpoint, *place.Size)}
	if err = t.connect(ctx, root); err == nil {
		err = t.exchange(ctx, int(block))
	}
	if err == nil {
		err = t.finish(ctx, int(block), stdout)
	}
	if err != nil {
		return fmt.Errorf("rank %d: %w", t.rank, err)
	}
	t.leave(ctx)
	return nil
}
