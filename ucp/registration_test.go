package ucp_test

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// registered is what a device was asked to register.
type registered struct {
	address, iova uint64
	access        verbs.Access
}

// recordingHost notes the registrations that its devices accept.
type recordingHost struct {
	verbs.Provider
	mu   sync.Mutex
	seen []registered
}

type recordingDevice struct {
	verbs.Device
	host *recordingHost
}

func (h *recordingHost) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	d, err := h.Provider.Open(name, onEvent)
	return recordingDevice{d, h}, err
}

func (d recordingDevice) Register(buf []byte, iova uint64, access verbs.Access) (verbs.MR, error) {
	mr, err := d.Device.Register(buf, iova, access)
	if err == nil {
		d.host.mu.Lock()
		defer d.host.mu.Unlock()
		d.host.seen = append(d.host.seen, registered{uint64(word.Address(buf)), iova, access})
	}
	return mr, err
}

// of returns the registrations that start where buf does.
func (h *recordingHost) of(buf []byte) []registered {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.seen), func(r registered) bool { return r.address != uint64(word.Address(buf)) })
}

func recordingNode(t *testing.T, fabric *gtest.Fabric, env ...string) (*gtest.Node, *recordingHost) {
	host := &recordingHost{Provider: fabric.NewHost()}
	o := options(false, append(env, "UCX_TLS=rc_v")...)
	o.Transports = []uct.Transport{ucp.RDMATransport(host)}
	return gtest.NewNode(t, o), host
}

func TestAnIovaKeepsTheLowBitsOfTheAddress(t *testing.T) {
	node, host := recordingNode(t, gtest.NewFabric(t, ibmock.RoCEHost()))
	high := map[uint64]bool{}
	for range 8 {
		r := host.of(node.Alloc(100, readWrite).Bytes())[0]
		require.Equal(t, r.address%(1<<31), r.iova%(1<<31))
		high[r.iova>>31] = true
	}
	require.Greater(t, len(high), 6, "the rest is random")

	local := host.of(node.Alloc(100, 0).Bytes())[0]
	require.Equal(t, local.address, local.iova)
}

func TestABaseIsMoreRandomWithoutAnAdapter(t *testing.T) {
	node := gtest.NewNode(t, options(false, "UCX_TLS=shm"))
	var differing uint64
	for range 64 {
		m := node.Alloc(8, readWrite)
		differing |= m.ExportC().Address ^ uint64(word.Address(m.Bytes()))
	}
	require.EqualValues(t, 1<<15-1, differing>>16%(1<<15), "bits 16 to 30")
}

func TestDriversThatHeedTheRealAddress(t *testing.T) {
	const size = 1 << 20
	for _, driver := range []string{"mlx4", "hfi1"} {
		t.Run(driver, func(t *testing.T) {
			host := ibmock.InfiniBandHost()
			host.Devices[0].Driver = driver
			fabric := gtest.NewFabric(t, host)
			a, b := fabric.NewNode(options(false)), fabric.NewNode(options(false))
			ep := a.Connect(b)
			remote := a.Import(ep, b.Alloc(size, readWrite))
			heap, back := bytes.Repeat([]byte("abcdefgh"), size/8), a.Alloc(size, readWrite).Bytes()
			require.NoError(t, remote.Put(t.Context(), 0, heap))
			require.NoError(t, ep.Flush(t.Context()))
			require.NoError(t, remote.Get(t.Context(), 0, back))
			require.True(t, bytes.Equal(heap, back))
		})
	}
}

func TestALargeAllocWithAnAdapter(t *testing.T) {
	const size = 8 << 20
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, _ := recordingNode(t, fabric)
	b, host := recordingNode(t, fabric)
	target := b.Alloc(size, readWrite)
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit))
	if os.Getpagesize() == 4096 && limit.Cur >= size {
		require.Zero(t, host.of(target.Bytes())[0].iova%(2<<20), "it starts a huge page")
	}
	remote, back := a.Import(a.Connect(b), target), make([]byte, 4)
	require.NoError(t, remote.Put(t.Context(), size-4, []byte("last")))
	require.NoError(t, remote.Get(t.Context(), size-4, back))
	require.Equal(t, "last", string(back))
	require.NoError(t, target.Close())
	require.Zero(t, target.Bytes()[size-1])
}

func TestRelaxedOrdering(t *testing.T) {
	const (
		size     = 1 << 20
		local    = verbs.LocalWrite
		readable = local | verbs.RemoteRead
		writable = readable | verbs.RemoteWrite | verbs.RemoteAtomic
		relaxed  = verbs.RelaxedOrdering
	)
	for setting, want := range map[string]struct{ heap, readOnly, readWrite []verbs.Access }{
		"n": {[]verbs.Access{local}, []verbs.Access{readable}, []verbs.Access{writable}},
		"y": {[]verbs.Access{local | relaxed}, []verbs.Access{readable | relaxed}, []verbs.Access{writable, local | relaxed}},
	} {
		t.Run(setting, func(t *testing.T) {
			fabric := gtest.NewFabric(t, ibmock.RoCEHost())
			a, host := recordingNode(t, fabric, "UCX_IB_PCI_RELAXED_ORDERING="+setting)
			b := fabric.NewNode(options(false))
			rightsOf := func(buf []byte) (all []verbs.Access) {
				for _, r := range host.of(buf) {
					all = append(all, r.access)
				}
				return all
			}
			remote := a.Import(a.Connect(b), b.Alloc(size, readWrite))
			heap, back := bytes.Repeat([]byte("abcdefgh"), size/8), a.Alloc(size, readWrite).Bytes()
			require.NoError(t, remote.Put(t.Context(), 0, heap))
			require.NoError(t, remote.Get(t.Context(), 0, back))
			require.True(t, bytes.Equal(heap, back))

			require.Equal(t, want.heap, rightsOf(heap))
			require.Equal(t, want.readWrite, rightsOf(back))
			require.Equal(t, want.readOnly, rightsOf(a.Alloc(size, ucp.RemoteRead).Bytes()))
			flushWord := slices.IndexFunc(host.seen, func(r registered) bool { return r.iova == 0 })
			require.Equal(t, readable, host.seen[flushWord].access)
		})
	}
}

func TestASecondRegistrationIsOptional(t *testing.T) {
	model := ibmock.RoCEHost()
	model.LockedMemory = 8 << 20
	node, host := recordingNode(t, gtest.NewFabric(t, model), "UCX_IB_PCI_RELAXED_ORDERING=y")
	require.Len(t, host.of(node.Alloc(5<<20, readWrite).Bytes()), 1)
}
