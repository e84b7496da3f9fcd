package gtest_test

import (
	"errors"
	"os"
	"testing"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
)

const (
	dumpSize   = 64 << 10
	regionSize = 4 << 20
	readWrite  = ucp.RemoteRead | ucp.RemoteWrite
)

func TestMain(m *testing.M) {
	child.Main(own)
	m.Run()
}

// exports is what an owner tells its parent.
type exports struct{ Address, Alloc, Heap []byte }

// own is the second process. It answers "export" with its address and keys, "dump"
// with its regions' bytes, and "close" by closing them first.
func own() error {
	node, err := ucp.NewContext(ucp.Options{Config: gtest.Env(os.Environ()...)})
	if err != nil {
		return err
	}
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return err
	}
	alloc, err := node.Alloc(regionSize, readWrite)
	if err != nil {
		return err
	}
	heap, err := node.Register(make([]byte, regionSize), readWrite)
	if err != nil {
		return err
	}
	err = child.Serve(func(order string) (_ exports, err error) {
		switch order {
		case "export":
			return exports{worker.Address(), alloc.Export(), heap.Export()}, nil
		case "close":
			err = errors.Join(alloc.Close(), heap.Close())
		}
		return exports{Alloc: alloc.Bytes()[:dumpSize], Heap: heap.Bytes()[:dumpSize]}, err
	})
	return errors.Join(err, node.Close())
}

// owner is the parent's handle on that process.
type owner struct {
	*child.Process[string, exports]
	exports
}

func startOwner(t *testing.T, env ...string) *owner {
	p := child.Start[string, exports](t, child.Options{Env: env})
	return &owner{p, p.Ask("export")}
}
