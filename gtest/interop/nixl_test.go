//go:build interop

package interop_test

import (
	"context"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/ucs"
)

// This is Go's half of the protocol at the top of testdata/nixl_peer.c.

type nixlSide struct {
	*require.Assertions
	t       *testing.T
	network network
	agent   *nixl.Agent
	memory  []*nixl.Memory

	peer   *cPeer
	ctx    context.Context
	region nixl.Desc // the peer's
}

func newNIXLSide(t *testing.T, n network, env ...string) *nixlSide {
	s := &nixlSide{Assertions: require.New(t), t: t, network: n}
	o := options(n, env...)
	o.AllowEmulation = !n.native
	var err error
	s.agent, err = nixl.NewAgent("go", nixl.Options{UCP: o})
	s.NoError(err)
	t.Cleanup(func() { s.NoError(s.agent.Close()) })
	allocated, err := s.agent.Alloc(n.largest, readWrite)
	s.NoError(err)
	registered, err := s.agent.Register(make([]byte, 100), readWrite)
	s.NoError(err)
	s.memory = []*nixl.Memory{allocated, registered}
	s.startPeer()
	return s
}

func (s *nixlSide) startPeer() {
	s.peer = start(s.t, s.network, filepath.Join(filepath.Dir(*peerProgram), "nixl_peer"), "DIR")
	s.ctx = s.peer.ctx
	s.peer.publish("active", s.agent.Metadata())
	s.load()
}

func (s *nixlSide) load() {
	name, err := s.agent.Load(s.peer.address("passive"))
	s.NoError(err)
	regions, err := s.agent.Regions(name)
	s.NoError(err)
	s.Len(regions[0].Descs, 1)
	s.region = regions[0].Descs[0]
}

func (s *nixlSide) expect(message []byte) {
	s.t.Helper()
	n, err := s.agent.Receive(s.ctx)
	s.NoError(err)
	s.Equal("c", n.From)
	s.True(slices.Equal(message, n.Message), "%d bytes differ from the %d expected", len(n.Message), len(message))
}

func (s *nixlSide) echo(sizes ...int) {
	for _, size := range sizes {
		message := pattern(size, 'E')
		s.NoError(s.agent.Notify(s.ctx, "c", message))
		s.expect(message)
	}
}

// order has the peer read or write all of our memory.
func (s *nixlSide) order(letter string) []byte {
	list, err := nixl.DescList{Descs: []nixl.Desc{s.memory[0].Desc(), s.memory[1].Desc()}}.MarshalBinary()
	s.NoError(err)
	return append([]byte(letter), list...)
}

// over lays data over the start of the peer's region, in two descriptors.
func (s *nixlSide) over(data, notification []byte) nixl.Transfer {
	return nixl.Transfer{Local: [][]byte{data[7:], data[:7]}, Notification: notification, Remote: nixl.DescList{Descs: []nixl.Desc{
		{Address: s.region.Address + 7, Length: uint64(len(data) - 7)}, {Address: s.region.Address, Length: 7},
	}}}
}

// exercise sends bytes round: by our write and the peer's, and by its read and ours.
func (s *nixlSide) exercise(seed uint64) {
	data := pattern(s.network.largest+100, seed)
	s.NoError(s.agent.Write(s.ctx, "c", s.over(data, s.order("W"))))
	s.expect([]byte("W"))
	s.True(slices.Equal(data, slices.Concat(s.memory[0].Bytes(), s.memory[1].Bytes())))

	got := make([]byte, len(data))
	s.NoError(s.agent.Write(s.ctx, "c", s.over(got, nil)))
	s.NoError(s.agent.Notify(s.ctx, "c", s.order("R")))
	s.expect([]byte("R"))
	long := pattern(70_000, 'E')
	s.NoError(s.agent.Read(s.ctx, "c", s.over(got, long)))
	s.True(slices.Equal(data, got))
	s.expect(long)
}

// quit closes first, since over RDMA a close would wait for a peer that has gone.
func (s *nixlSide) quit() {
	s.NoError(s.agent.Notify(s.ctx, "c", []byte("Q")))
	s.NoError(s.agent.Forget("c"))
	s.peer.publish("done", nil)
	s.peer.passes()
}

func nixlAgents(t *testing.T, n network) {
	s := newNIXLSide(t, n, "UCX_RNDV_THRESH=0") // which the agent must not heed
	s.echo(0, 1, 4100, 8300, 65_500, n.largest)
	s.exercise(1)

	// Either side's forgetting leaves the other's endpoint alone.
	s.NoError(s.agent.Notify(s.ctx, "c", []byte("F")))
	s.expect([]byte("F"))
	s.exercise(2)
	s.NoError(s.agent.Forget("c"))
	s.load()
	s.exercise(3)
	s.quit()
	s.NotContains(s.peer.output(), "endpoint:")
}

func TestNIXL(t *testing.T) { nixlAgents(t, loopback) }

func TestSoftnicNIXL(t *testing.T) {
	t.Run("RC", func(t *testing.T) { nixlAgents(t, softnic(t, "rc_mlx5", infiniBand)) })
	t.Run("UD", func(t *testing.T) { nixlAgents(t, softnic(t, "ud_mlx5", roce).withGo("UCX_TLS=ud")) })
}

func TestNIXLPeerDiesAndRestarts(t *testing.T) {
	s := newNIXLSide(t, loopback)
	s.echo(1)
	s.NoError(s.peer.cmd.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(s.peer.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	s.NoError(err)
	sent := s.agent.Stats().Emulated.Ops
	failed := make(chan error)
	go func() { failed <- s.agent.Read(t.Context(), "c", s.over(make([]byte, 100), nil)) }()
	s.peer.until("the read", func() bool { return s.agent.Stats().Emulated.Ops > sent })
	s.NoError(s.peer.cmd.Process.Kill())
	s.ErrorIs(<-failed, ucs.ErrPeerFailed)

	s.startPeer()
	s.exercise(1)
	s.quit()
}
