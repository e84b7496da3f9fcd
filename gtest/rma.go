package gtest

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// RMA checks ucp's promises for put, get and atomics over a route, which is made
// anew for each subtest. An atomic that has no native path must be refused if the
// initiator forbids emulation, so run it with both settings.
func RMA(t *testing.T, newRoute func(t *testing.T) Route) {
	t.Helper()
	runTrips(t, newRoute, []tripCase{
		{"PutGet", checkPutGet},
		{"RegisteredBuffers", checkRegisteredBuffers},
		{"Pipeline", checkRequests},
		{"Batch", checkBatch},
		{"Fence", checkFence},
		{"Goroutines", checkGoroutines},
		{"Atomics", checkEachAtomic},
		{"AtomicCounter", checkCounter},
		{"Access", checkAccess},
		{"Revoked", checkRevoked},
		{"CloseRace", checkCloseRace},
		{"Cancel", checkCancel},
		{"Shutdown", checkShutdown},
		{"PeerCloses", checkPeerCloses},
		{"UseAfterClose", checkUseAfterClose},
	})
}

func (t *trip) region(size int, access ucp.Access) (*ucp.Memory, *ucp.Remote) {
	t.Helper()
	var mem *ucp.Memory
	if t.Heap {
		mem = t.Target.Register(make([]byte, size), access)
	} else {
		mem = t.Target.Alloc(size, access)
	}
	return mem, t.Initiator.Import(t.ep, mem)
}

// holds compares the owner's view of a region after a flush.
func (t *trip) holds(mem *ucp.Memory, want []byte) {
	t.Helper()
	require.NoError(t, t.ep.Flush(t.ctx))
	t.same(want, mem.Bytes())
}

var rmaSizes = []int{0, 1, 7, 8, 64, 65, 1000, 4096, 8192, 8193, 65537, 2<<20 + 3}

func checkPutGet(t *trip) {
	t.roundTrips(func(size int) []byte { return make([]byte, size) }, 8<<10)
}

func checkRegisteredBuffers(t *trip) {
	t.roundTrips(func(size int) []byte { return t.Initiator.Alloc(size+5, 0).Bytes()[5:] }, 0)
}

// roundTrips also holds what an operation stages against its plan.
func (t *trip) roundTrips(buffer func(size int) []byte, mayStage uint64) {
	mem, remote := t.region(3<<20, readWrite)
	want := make([]byte, 3<<20)
	for i, size := range rmaSizes {
		offset, src, dst := 13*i, buffer(size), buffer(size)
		copy(src, pattern(i+1, size))
		copy(want[offset:], src)
		for _, op := range []ucp.Op{ucp.OpPut, ucp.OpGet} {
			plan, err := remote.Explain(op, src)
			require.NoError(t, err)
			require.Equal(t, t.Emulated, plan.Emulated, "%+v", plan)
			require.True(t, strings.HasPrefix(plan.Lanes[0], t.Transport+"/"), "%+v", plan)

			before := t.Initiator.Worker.Stats()
			if op == ucp.OpPut {
				require.NoError(t, remote.Put(t.ctx, uint64(offset), src))
				clear(src)
			} else {
				require.NoError(t, remote.Get(t.ctx, uint64(offset), dst))
			}
			after := t.Initiator.Worker.Stats()
			if t.Emulated {
				require.Equal(t, ucp.Traffic{Ops: before.Emulated.Ops + 1, Bytes: before.Emulated.Bytes + uint64(size)}, after.Emulated)
			} else {
				require.Zero(t, after.Emulated)
				require.LessOrEqual(t, after.Staged.Bytes-before.Staged.Bytes, mayStage, "%v of %d bytes", op, size)
				require.Equal(t, uint64(size), nativeBytes(after)-nativeBytes(before))
			}
		}
		t.same(want[offset:][:size], dst)
		t.holds(mem, want)
	}
}

func nativeBytes(s ucp.Stats) uint64 {
	return s.Mapped.Bytes + s.ZeroCopy.Bytes + s.Staged.Bytes + s.Registered.Bytes
}

func checkRequests(t *trip) {
	const count, size = 1500, 512 // more than any queue holds
	mem, remote := t.region(count*size, readWrite)
	src, dst := pattern(1, count*size), make([]byte, count*size)
	for _, start := range []func(i int) (ucp.Request, error){
		func(i int) (ucp.Request, error) { return remote.StartPut(uint64(i*size), src[i*size:][:size]) },
		func(i int) (ucp.Request, error) { return remote.StartGet(uint64(i*size), dst[i*size:][:size]) },
	} {
		var requests []ucp.Request
		for i := range count {
			requests = append(requests, t.started(start(i)))
		}
		t.holds(mem, src)
		for _, req := range requests {
			require.True(t, req.Ready(), "after a flush")
			require.NoError(t, req.Wait(t.ctx))
		}
		next := t.started(start(0))
		for _, req := range requests {
			require.ErrorIs(t, req.Wait(t.ctx), ucs.ErrInvalid)
		}
		require.NoError(t, next.Wait(t.ctx), "a stale request touched a live one")
	}
	t.same(src, dst)
}

func checkBatch(t *trip) {
	const count, size = 40, 20000
	memA, a := t.region(count*size, readWrite)
	memB, b := t.region(count*size, readWrite)
	src, dst := pattern(2, 2*count*size), make([]byte, 2*count*size)
	batch := func(buf []byte) (all ucp.Batch) {
		for i := range count {
			all.Blocks = append(all.Blocks,
				ucp.Block{Remote: a, Offset: uint64(i * size), Data: buf[i*size:][:size]},
				ucp.Block{Remote: b, Offset: uint64(i * size), Data: buf[(count+i)*size:][:size]})
		}
		return all
	}
	bad := batch(src)
	bad.Blocks[2*count-1].Offset++
	require.ErrorIs(t, t.ep.PutBatch(t.ctx, bad), ucs.ErrAccess)
	require.ErrorIs(t, t.ep.PutBatch(t.ctx, ucp.Batch{Blocks: make([]ucp.Block, 1)}), ucs.ErrInvalid)
	require.NoError(t, t.ep.PutBatch(t.ctx, ucp.Batch{}))
	t.holds(memA, make([]byte, count*size))

	require.NoError(t, t.started(t.ep.StartPutBatch(batch(src))).Wait(t.ctx))
	require.NoError(t, t.ep.GetBatch(t.ctx, batch(dst)))
	t.same(src, dst)
	t.holds(memA, src[:count*size])
	t.holds(memB, src[count*size:])
}

func checkFence(t *trip) {
	const size = 3 << 20
	_, remote := t.region(size, readWrite)
	first, second, between, last := pattern(1, size), pattern(2, 100), make([]byte, 100), make([]byte, 100)
	var requests []ucp.Request
	fenced := func(req ucp.Request, err error) {
		requests = append(requests, t.started(req, err))
		t.ep.Fence()
	}
	fenced(t.ep.StartPutBatch(ucp.Batch{Blocks: []ucp.Block{{Remote: remote, Data: first}}}))
	fenced(remote.StartGet(size-100, between))
	fenced(remote.StartPut(size-100, second))
	require.NoError(t, remote.Get(t.ctx, size-100, last))
	for _, req := range requests {
		require.NoError(t, req.Wait(t.ctx))
	}
	t.same(first[size-100:], between)
	t.same(second, last)
}

func checkGoroutines(t *trip) {
	const size = 3000
	_, remote := t.region(16*size, readWrite)
	t.together(16, func(i int) error {
		for round := range 20 {
			src, dst := pattern(100*i+round, size), make([]byte, size)
			if err := errors.Join(remote.Put(t.ctx, uint64(i*size), src), remote.Get(t.ctx, uint64(i*size), dst)); err != nil {
				return err
			}
			if !bytes.Equal(src, dst) {
				return errors.New("a get missed the put before it")
			}
		}
		return nil
	})
}
