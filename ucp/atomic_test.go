package ucp_test

import (
	"context"
	"encoding/binary"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/sm"
)

// cluster has an owner with an adapter, a neighbour on its host, and a peer on another.
type cluster struct {
	*gtest.Fabric
	owner, neighbour, far *gtest.Node
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{Fabric: gtest.NewFabric(t, ibmock.InfiniBandHost())}
	o := ucp.Options{Transports: []uct.Transport{sm.Self(), sm.Shm(), ucp.RDMATransport(c.NewHost())}}
	c.owner, c.neighbour, c.far = gtest.NewNode(t, o), gtest.NewNode(t, o), c.NewNode(options(false, "UCX_TLS=rc_v"))
	return c
}

func (c *cluster) reach(from *gtest.Node, m *ucp.Memory) (*ucp.Endpoint, *ucp.Remote) {
	ep := from.Connect(c.owner)
	return ep, from.Import(ep, m)
}

func TestEveryAtomicWorksWithAnAdapter(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	steps := []struct {
		op            ucp.Op
		operand, want uint32
	}{
		{ucp.OpSwap, 0xffff_fff0, 0xffff_fff0},
		{ucp.OpAnd, 0xffff_ff3f, 0xffff_ff30},
		{ucp.OpOr, 0x11, 0xffff_ff31},
		{ucp.OpOr, 0x11, 0xffff_ff31},
		{ucp.OpXor, 0x03, 0xffff_ff32},
		{ucp.OpAdd, 0xd0, 2}, // which must not carry into the next word
	}
	for _, from := range []*gtest.Node{c.owner, c.neighbour, c.far} {
		mem := c.owner.Alloc(20, readWrite)
		ep, remote := c.reach(from, mem)
		for _, offset := range []uint64{12, 8, 16} { // the last is at the edge
			var held uint32
			for _, s := range steps {
				old, err := remote.Atomic32(ctx, offset, s.op, s.operand)
				require.NoError(t, err)
				require.Equal(t, held, old)
				held = s.want
			}
			for _, want := range []uint32{2, 7} {
				old, err := remote.CompareSwap32(ctx, offset, 2, 7)
				require.NoError(t, err)
				require.Equal(t, want, old)
			}
			for _, s := range steps {
				require.NoError(t, remote.PostAtomic32(ctx, offset, s.op, s.operand))
				require.NoError(t, remote.PostAtomic64(ctx, 0, s.op, uint64(s.operand)))
				ep.Fence()
			}
		}
		require.NoError(t, ep.Flush(ctx))
		require.NoError(t, remote.PostAtomic32(ctx, 4, ucp.OpXor, 2))
		require.NoError(t, remote.Close())
		require.NoError(t, ep.Flush(ctx))
		require.Equal(t, []byte{2, 0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0}, mem.Bytes())
		require.Zero(t, ep.Stats().Emulated.Ops)
		require.EqualValues(t, 3*(3*len(steps)+2)+1, ep.Stats().Atomic.Ops)
	}
}

func TestLoopsUnderContention(t *testing.T) {
	const rounds = 1500 // more than may be posted without waiting
	c, ctx := newCluster(t), t.Context()
	mem := c.owner.Alloc(8, readWrite)
	var running sync.WaitGroup
	for from, add := range map[*gtest.Node]func(*ucp.Remote) error{
		c.owner:     func(r *ucp.Remote) error { return r.PostAtomic32(ctx, 0, ucp.OpAdd, 1) },
		c.neighbour: func(r *ucp.Remote) error { return r.PostAtomic32(ctx, 4, ucp.OpAdd, 1) },
		c.far:       func(r *ucp.Remote) error { return r.PostAtomic64(ctx, 0, ucp.OpAdd, 1<<32|1) },
	} {
		ep, remote := c.reach(from, mem)
		running.Go(func() {
			for range rounds {
				if err := add(remote); err != nil {
					t.Error(err)
				}
			}
			if err := ep.Shutdown(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	c.Drain()
	require.Equal(t, uint64(2*rounds<<32|2*rounds), binary.NativeEndian.Uint64(mem.Bytes()))
}

func TestABurstOnOneWordTakesOneTryEach(t *testing.T) {
	const burst = 200
	c := newCluster(t)
	ep, remote := c.reach(c.far, c.owner.Alloc(8, readWrite))
	tries := 0
	c.Tap(func(p ibmock.Packet) {
		if p.Op == verbs.OpCompareSwap && !p.Reply {
			tries++
		}
	})
	for range burst {
		require.NoError(t, remote.PostAtomic32(t.Context(), 4, ucp.OpAdd, 1))
	}
	require.NoError(t, ep.Flush(t.Context()))
	c.Tap(nil)
	require.Equal(t, burst, tries)
}

func TestALoopThatIsGivenUpMakesNoFurtherTry(t *testing.T) {
	c := newCluster(t)
	mem := c.owner.Alloc(8, readWrite)
	mem.Bytes()[0] = 0x80 // so that the first try fails
	ep, remote := c.reach(c.far, mem)
	c.Pause()
	var futures [3]ucp.Future[uint64]
	for i := range futures {
		var err error
		futures[i], err = remote.StartAtomic64(0, ucp.OpXor, 1<<i)
		require.NoError(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	for _, given := range futures[:2] { // one is on the wire, and one waits for its turn
		_, err := given.Wait(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	c.Resume()
	old, err := futures[2].Wait(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 0x80, old)
	require.NoError(t, ep.Flush(t.Context()))
	require.EqualValues(t, 0x84, mem.Bytes()[0])

	require.NoError(t, mem.Close())
	for i := range futures {
		futures[i], err = remote.StartAtomic64(0, ucp.OpXor, 1)
		if err != nil { // the first has been refused already
			require.ErrorIs(t, err, ucs.ErrRevoked)
			break
		}
		defer func() {
			_, err := futures[i].Wait(t.Context())
			require.ErrorIs(t, err, ucs.ErrRevoked)
		}()
	}
}

// The adapter would write back the 4 bytes beside such a word, which are not the region's.
func TestAWordAtTheEdgeOfARegisteredRegion(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	emulating, buf := c.NewNode(options(true)), make([]byte, 32)
	mem := c.owner.Register(buf[4:20], readWrite)
	_, native := c.reach(c.far, mem)
	_, emulated := c.reach(emulating, mem)
	tries := 0
	c.Tap(func(p ibmock.Packet) {
		if p.Op == verbs.OpCompareSwap && !p.Reply {
			tries++
		}
	})
	for round := range uint32(2) {
		for _, offset := range []uint64{0, 12} {
			_, err := native.Atomic32(ctx, offset, ucp.OpAdd, 1)
			require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
			require.ErrorContains(t, err, "aligned 8 bytes")
			old, err := emulated.Atomic32(ctx, offset, ucp.OpAdd, 1)
			require.NoError(t, err)
			require.Equal(t, round, old)
		}
		c.Drain()
		require.Equal(t, round == 1, tries > 0, "the CPU does it until the adapter can reach the word through another region")
		c.owner.Register(buf, readWrite)
	}
	c.Tap(nil)
	_, err := native.Atomic32(ctx, 4, ucp.OpAdd, 1)
	require.NoError(t, err)
}

// Without an adapter, a region from Register has native atomics only for the worker itself.
func TestAnAdapterTakesNoAtomicAwayFromTheEdge(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	o := ucp.Options{Transports: []uct.Transport{sm.Self(), sm.Shm(), sm.CMA()}}
	for _, host := range [][2]*gtest.Node{{gtest.NewNode(t, o), gtest.NewNode(t, o)}, {c.owner, c.neighbour}} {
		owner, neighbour, buf := host[0], host[1], make([]byte, 32)
		mem, ep := owner.Register(buf[4:20], readWrite), owner.Connect(owner)
		own, other := owner.Import(ep, mem), neighbour.Import(neighbour.Connect(owner), mem)
		for round := range uint32(2) {
			for _, offset := range []uint64{0, 12} {
				_, err := other.Atomic32(ctx, offset, ucp.OpAdd, 1)
				require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
				old, err := own.Atomic32(ctx, offset, ucp.OpAdd, 1)
				require.NoError(t, err)
				require.Equal(t, 2*round, old)
				require.NoError(t, own.PostAtomic32(ctx, offset, ucp.OpAdd, 1))
			}
			require.NoError(t, ep.Flush(ctx))
			owner.Register(buf, readWrite) // through which the adapter reaches the words
		}
		require.Equal(t, []byte{4: 4, 16: 4, 31: 0}, buf)
		require.Zero(t, ep.Stats().Emulated.Ops)
		require.EqualValues(t, 8, ep.Stats().Atomic.Ops)
	}
}
