package ucp_test

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// pickyHost fails the registrations for which refuse returns an error.
type pickyHost struct {
	verbs.Provider
	refuse func(buf []byte, access verbs.Access) error
}

type pickyDevice struct {
	verbs.Device
	host *pickyHost
}

func (h *pickyHost) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	d, err := h.Provider.Open(name, onEvent)
	return pickyDevice{d, h}, err
}

func (d pickyDevice) Register(buf []byte, iova uint64, access verbs.Access) (verbs.MR, error) {
	if err := d.host.refuse(buf, access); err != nil {
		return nil, err
	}
	return d.Device.Register(buf, iova, access)
}

func pickyNode(t *testing.T, fabric *gtest.Fabric, o ucp.Options, refuse func([]byte, verbs.Access) error) *gtest.Node {
	o.Logger, o.Transports = zap.NewNop(), []uct.Transport{ucp.RDMATransport(&pickyHost{fabric.NewHost(), refuse})}
	return gtest.NewNode(t, o)
}

// unpinnable refuses a file as Linux does: with any rights, or from 6.5 on only for writing.
func unpinnable(file []byte, onlyForWriting bool) func([]byte, verbs.Access) error {
	return func(buf []byte, access verbs.Access) error {
		if word.Within(buf, file) && (!onlyForWriting || access&verbs.LocalWrite != 0) {
			return syscall.EFAULT
		}
		return nil
	}
}

func TestUnpinnableMemoryIsCopiedWhereEmulationIsAllowed(t *testing.T) {
	const size = 100_000
	for _, onlyForWriting := range []bool{false, true} {
		want := bytes.Repeat([]byte("0123456789"), size/10)
		fabric, file := gtest.NewFabric(t, twoAdapters()), bytes.Clone(want)
		o := options(true, "UCX_TLS=rc_v", "UCX_MAX_RMA_RAILS=2")
		a, b := pickyNode(t, fabric, o, unpinnable(file, onlyForWriting)), fabric.NewNode(o)
		ep := a.Connect(b)
		remote := a.Import(ep, b.Alloc(size, readWrite))
		roundTrip := func() {
			require.NoError(t, remote.Put(t.Context(), 0, file))
			clear(file)
			require.NoError(t, remote.Get(t.Context(), 0, file))
			require.True(t, bytes.Equal(want, file))
		}
		roundTrip()
		require.NotZero(t, ep.Stats().Emulated.Ops)
		local := a.Register(file, ucp.RemoteRead)
		roundTrip()
		require.NoError(t, local.Close())

		exposed, back := b.Import(b.Connect(a), a.Register(file, readWrite)), make([]byte, size)
		require.NoError(t, exposed.Get(t.Context(), 0, back))
		require.True(t, bytes.Equal(want, back))
	}
}

func TestUnpinnableMemoryIsExplained(t *testing.T) {
	const size = 100_000
	fabric, file := gtest.NewFabric(t, ibmock.RoCEHost()), bytes.Repeat([]byte{1}, size)
	a, b := pickyNode(t, fabric, options(false, "UCX_ZCOPY_THRESH=1"), unpinnable(file, false)), fabric.NewNode(options(false))
	target := b.Alloc(size, readWrite)
	remote := a.Import(a.Connect(b), target)

	_, registering := a.Context.Register(file, ucp.RemoteRead)
	putting := remote.Put(t.Context(), 0, file)
	require.ErrorIs(t, putting, ucs.ErrNoZeroCopy)
	require.ErrorContains(t, putting, "AllowEmulation")
	for _, err := range []error{registering, putting} {
		require.ErrorIs(t, err, ucs.ErrAccess)
		require.ErrorContains(t, err, "does not pin")
	}
	require.Zero(t, target.Bytes()[0])
	require.NoError(t, remote.Put(t.Context(), 0, file[:ucp.MaxPost]))
}

func TestTheLargestRegion(t *testing.T) {
	const largest = 3 << 20
	host := twoAdapters()
	host.Devices[1].MaxMRSize = largest
	fabric := gtest.NewFabric(t, host)
	o := options(false, "UCX_TLS=rc_v", "UCX_MAX_RMA_RAILS=2")
	a, b := fabric.NewNode(o), fabric.NewNode(o)
	local, data := a.Alloc(largest+1, 0).Bytes(), bytes.Repeat([]byte{1}, largest+1)
	for _, size := range []int{largest, largest + 1} { // the second rail has only the first of these
		remote := a.Import(a.Connect(b), b.Alloc(size, readWrite))
		require.NoError(t, remote.Put(t.Context(), 0, data[:size]))
		require.NoError(t, remote.Get(t.Context(), 0, local[:size]))
		require.True(t, bytes.Equal(data[:size], local[:size]))
	}

	_, err := fabric.NewNode(options(false, "UCX_NET_DEVICES=mlx5_1")).Context.Alloc(largest+1, readWrite)
	require.ErrorIs(t, err, ucs.ErrLimit)
	require.ErrorContains(t, err, "largest region (max_mr_size) has 3145728 bytes")

	unstated := pickyNode(t, fabric, options(false, "UCX_NET_DEVICES=mlx5_0"), func(buf []byte, _ verbs.Access) error {
		if len(buf) > largest {
			return syscall.EINVAL
		}
		return nil
	})
	_, err = unstated.Context.Alloc(largest+1, readWrite)
	require.ErrorContains(t, err, "largest region")
}
