package gtest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// SweepSLs moves data between two sides on each of the 16 service levels. Each one
// that does not work is an error of its own, which starts with "SL n:", and the
// sweep goes on. Give both sides RDMA transports only, so that nothing else serves.
//
// Like [NewNode], it reads no variable or ucx.conf but those in each side's Config.
// Unless they say otherwise, the peer timeout is 2 seconds.
func SweepSLs(tb testing.TB, a, b ucp.Options) {
	tb.Helper()
	var (
		ctx     = bounded(tb)
		results [16]error
		running sync.WaitGroup
		// A blocked SL only waits, so several run at once, within the locked-memory limit.
		slots = make(chan struct{}, 4)
	)
	for sl := range results {
		running.Go(func() {
			slots <- struct{}{}
			results[sl] = trySL(ctx, sl, a, b)
			<-slots
		})
	}
	running.Wait()
	for sl, err := range results {
		if err != nil {
			tb.Errorf("SL %d: %v", sl, err)
		}
	}
}

func trySL(ctx context.Context, sl int, sides ...ucp.Options) (err error) {
	var (
		workers [2]*ucp.Worker
		regions [2]*ucp.Memory
	)
	for i, o := range sides {
		o.AllowEmulation = true
		isolate(&o.Config)
		o.Config.Settings = slices.Concat(
			[]config.Setting{config.Soft("PEER_TIMEOUT", "2s"), config.Locked("IB_SL", strconv.Itoa(sl))}, o.Config.Settings)
		var node *ucp.Context
		if node, err = ucp.NewContext(o); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, node.Close()) }()
		if workers[i], err = node.NewWorker(ucp.WorkerOptions{}); err != nil {
			return err
		}
		if regions[i], err = node.Alloc(4096, readWrite); err != nil {
			return err
		}
	}
	ep, err := workers[0].Connect(ctx, workers[1].Address())
	if err != nil {
		return err
	}
	remote, err := ep.Import(ctx, regions[1].Export())
	if err != nil {
		return err
	}
	sent, back := pattern(sl+1, 4096), regions[0].Bytes()
	if err = remote.Put(ctx, 0, sent); err == nil {
		err = remote.Get(ctx, 0, back)
	}
	if err == nil && !bytes.Equal(sent, back) {
		err = errors.New("the data came back changed")
	}
	return err
}
