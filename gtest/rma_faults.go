package gtest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func checkAccess(t *trip) {
	const size = 1000 // ends inside a page
	mem, remote := t.region(size, readWrite)
	readable, readOnly := t.region(size, ucp.RemoteRead)
	_, writeOnly := t.region(size, ucp.RemoteWrite)
	_, neither := t.region(size, 0)
	require.Equal(t, uint64(size), readOnly.Len())
	require.Equal(t, ucp.RemoteRead, readOnly.Access())

	data := pattern(1, 8)
	add := func(r *ucp.Remote, offset uint64) error {
		_, err := r.FetchAdd64(t.ctx, offset, 1)
		return err
	}
	for i, err := range []error{
		remote.Put(t.ctx, size-7, data), remote.Put(t.ctx, size+1, nil), remote.Put(t.ctx, math.MaxUint64-3, data),
		remote.Get(t.ctx, size-7, data), add(remote, size),
		readOnly.Put(t.ctx, 0, data), add(readOnly, 0),
		writeOnly.Get(t.ctx, 0, data), add(writeOnly, 0),
		neither.Put(t.ctx, 0, data), neither.Get(t.ctx, 0, data),
	} {
		require.ErrorIs(t, err, ucs.ErrAccess, "case %d", i)
	}
	t.same(pattern(1, 8), data)
	t.holds(mem, make([]byte, size))
	t.holds(readable, make([]byte, size))

	require.NoError(t, remote.Put(t.ctx, size-8, data))
	require.NoError(t, writeOnly.Put(t.ctx, 0, data))
	require.NoError(t, readOnly.Get(t.ctx, 0, data))
}

// checkRevoked takes a new endpoint each time: a refusal ends one whose transport is not Breakable.
func checkRevoked(t *trip) {
	for _, use := range []func(*ucp.Remote) error{
		func(r *ucp.Remote) error { return r.Put(t.ctx, 0, pattern(1, 4096)) },
		func(r *ucp.Remote) error { return r.Get(t.ctx, 0, make([]byte, 4096)) },
		func(r *ucp.Remote) error {
			if _, err := r.Explain(ucp.OpAdd, make([]byte, 8)); errors.Is(err, ucs.ErrNoZeroCopy) {
				return r.Put(t.ctx, 0, pattern(1, 8))
			}
			_, err := r.FetchAdd64(t.ctx, 0, 1)
			return err
		},
	} {
		t.ep = t.Initiator.Connect(t.Target)
		mem, remote := t.region(4096, readWrite)
		require.NoError(t, mem.Close())
		require.ErrorIs(t, use(remote), ucs.ErrAccess)

		late, err := t.Initiator.Connect(t.Target).Import(t.ctx, mem.Export())
		if err == nil {
			err = use(late)
		}
		require.ErrorIs(t, err, ucs.ErrAccess)
		t.same(make([]byte, 4096), mem.Bytes())
	}
}

func checkCloseRace(t *trip) {
	const size = 256 << 10
	for range 5 {
		t.ep = t.Initiator.Connect(t.Target)
		mem, remote := t.region(size, readWrite)
		running, ended := make(chan struct{}), make(chan error, 1)
		go func() {
			sources := [][]byte{pattern(1, size), pattern(2, size)}
			err := remote.Put(t.ctx, 0, sources[0])
			close(running)
			for i := 1; err == nil; i++ {
				err = remote.Put(t.ctx, 0, sources[i%2])
			}
			ended <- err
		}()
		<-running
		require.NoError(t, mem.Close())
		atClose := slices.Clone(mem.Bytes())
		require.ErrorIs(t, <-ended, ucs.ErrAccess)
		t.same(atClose, mem.Bytes())
	}
}

func checkCancel(t *trip) {
	const size = 16 << 20
	mem, remote := t.region(size, readWrite)
	copy(mem.Bytes(), bytes.Repeat([]byte{1}, size))
	dst := make([]byte, size)
	ended := t.ended()
	require.ErrorIs(t, remote.Get(ended, 0, dst), context.Canceled)
	t.same(make([]byte, size), dst)

	err := t.started(t.ep.StartGetBatch(ucp.Batch{Blocks: []ucp.Block{{Remote: remote, Data: dst}}})).Wait(ended)
	if err == nil {
		t.same(mem.Bytes(), dst)
	} else {
		require.ErrorIs(t, err, context.Canceled)
	}
	clear(dst)
	// Only taking the buffer back from a slow device may cost the endpoint.
	if err := t.ep.Flush(t.ctx); err != nil {
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
		require.False(t, t.Emulated, "%v", err)
		time.Sleep(50 * time.Millisecond)
	}
	t.same(make([]byte, size), dst)
}

func checkShutdown(t *trip) {
	const size = 3 << 20
	mem, remote := t.region(size, readWrite)
	src := pattern(1, size)
	req := t.started(t.ep.StartPutBatch(ucp.Batch{Blocks: []ucp.Block{{Remote: remote, Data: src}}}))
	require.NoError(t, t.ep.Err())
	require.NoError(t, t.ep.Shutdown(t.ctx))
	t.same(src, mem.Bytes())
	require.NoError(t, req.Wait(t.ctx))
	<-t.ep.Done()
	require.ErrorIs(t, t.ep.Err(), ucs.ErrClosed)
	require.ErrorIs(t, remote.Put(t.ctx, 0, src[:8]), ucs.ErrClosed)
}

func checkPeerCloses(t *trip) {
	_, remote := t.region(8, readWrite)
	require.NoError(t, t.Target.Worker.Close())
	select {
	case <-t.ep.Done():
	case <-t.ctx.Done():
		t.Fatal("the endpoint did not notice that its peer has closed")
	}
	want := ucs.ErrPeerFailed
	if t.Initiator == t.Target {
		want = ucs.ErrClosed
	}
	require.ErrorIs(t, t.ep.Err(), want)
	require.ErrorIs(t, remote.Put(t.ctx, 0, make([]byte, 8)), want)
}

func checkUseAfterClose(t *trip) {
	mem, remote := t.region(1<<20, readWrite)
	copy(mem.Bytes(), pattern(1, 1<<20))
	t.together(3, func(i int) error {
		if i == 0 {
			time.Sleep(5 * time.Millisecond)
			return errors.Join(remote.Close(), remote.Close())
		}
		for dst := make([]byte, 1<<20); ; clear(dst) {
			switch err := remote.Get(t.ctx, 0, dst); {
			case errors.Is(err, ucs.ErrClosed):
				return nil
			case err != nil:
				return err
			case !bytes.Equal(dst, mem.Bytes()):
				return errors.New("a get that overlapped Close succeeded with the wrong bytes")
			}
		}
	})

	_, other := t.region(8, readWrite)
	n := t.Initiator
	for range 2 {
		require.NoError(t, errors.Join(n.Context.Close(), n.Worker.Close(), t.ep.Close(), other.Close(), mem.Close()))
	}
	_, connect := n.Worker.Connect(t.ctx, t.Target.Worker.Address())
	_, worker := n.Context.NewWorker(ucp.WorkerOptions{})
	_, alloc := n.Context.Alloc(8, readWrite)
	_, register := n.Context.Register(make([]byte, 8), readWrite)
	_, imported := t.ep.Import(t.ctx, mem.Export())
	for i, err := range []error{connect, worker, alloc, register, imported, t.ep.Flush(t.ctx), other.Put(t.ctx, 0, []byte{1})} {
		require.ErrorIs(t, err, ucs.ErrClosed, "case %d", i)
	}
}
