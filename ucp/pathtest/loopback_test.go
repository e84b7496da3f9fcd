package pathtest_test

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// emulatedCounter is a word that a peer over tcp counts in, through the loopback of its owner's adapter.
type emulatedCounter struct {
	*site
	owner  *gtest.Node
	mem    *ucp.Memory
	remote *ucp.Remote
}

func newEmulatedCounter(t *testing.T) *emulatedCounter {
	t.Parallel()
	c := &emulatedCounter{site: newSite(t, []port{{gbps: 100}}, []port{{gbps: 100}})}
	o := ucp.Options{AllowEmulation: true}
	c.owner = c.node(1, 0, o)
	c.mem = c.owner.Alloc(8, readWrite)
	peer := c.node(0, 0, o, "UCX_TLS=tcp")
	c.remote = peer.Import(peer.Connect(c.owner), c.mem)
	return c
}

func (c *emulatedCounter) add() error {
	_, err := c.remote.FetchAdd64(c.t.Context(), 0, 1)
	return err
}

func (c *emulatedCounter) value() uint64 { return binary.NativeEndian.Uint64(c.mem.Bytes()) }

func TestEmulatedAtomicsComeBackWithTheOwnersPort(t *testing.T) {
	c := newEmulatedCounter(t)
	require.NoError(t, c.add())
	require.NoError(t, c.owner.Host.PortDown("mlx5_0", 1))
	require.Eventually(t, func() bool { return errors.Is(c.add(), ucs.ErrUnsupported) }, 30*time.Second, time.Millisecond)
	before := c.value()
	require.NoError(t, c.owner.Host.PortUp("mlx5_0", 1))
	require.Eventually(t, func() bool { return c.add() == nil }, 30*time.Second, time.Millisecond)
	require.Equal(t, before+1, c.value())
}

func TestAnEmulatedAtomicWhoseLoopbackBreaksHasAnUnknownOutcome(t *testing.T) {
	c := newEmulatedCounter(t)
	require.NoError(t, c.add())
	var deaf atomic.Bool
	c.fabric.DropIf(func(p ibmock.Packet) bool { return p.Reply && p.Op == verbs.OpFetchAdd && deaf.Load() })
	deaf.Store(true)
	require.ErrorIs(t, c.add(), ucs.ErrOutcomeUnknown)
	deaf.Store(false)
	require.NoError(t, c.add())
	require.EqualValues(t, 3, c.value())
}
