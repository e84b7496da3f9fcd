package link

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucs"
)

const passerPID = 42

// pass is a conduit to the fixture itself.
func (f *fixture) pass(fd int) error {
	copied, err := unix.Dup(fd)
	require.NoError(f.t, err)
	f.AcceptPassed(f.t.Context(), os.NewFile(uintptr(copied), "passed"), passerPID)
	return nil
}

func (f *fixture) dialThrough(c handover.Conduit) *end {
	near := &end{}
	ep, err := f.DialThrough(c, passerPID, near)
	require.NoError(f.t, err)
	near.Link = ep.(*end).Link
	return near
}

func (f *fixture) connectThrough(c handover.Conduit) (near, far *end) {
	n, near := len(f.accepted), f.dialThrough(c)
	f.until("the connection", func() bool { return len(f.accepted) > n })
	return near, f.accepted[n]
}

func (f *fixture) socketPair(kind int) [2]int {
	ends, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) })
	return ends
}

func TestAPassedLinkPassesOthersOnceAdmitted(t *testing.T) {
	f := newFixture(t)
	near, far := f.connectThrough(f.pass)
	far.Admit()
	second, secondFar := f.connectThrough(near.Conduit())
	f.deliver(second, secondFar)
	f.deliver(secondFar, second)
	for _, e := range []*end{near, far, second, secondFar} {
		pid, err := e.Shared().PeerPID()
		require.NoError(t, err)
		require.Equal(t, passerPID, pid, "and not the maker of the pair")
	}

	refused := f.dialThrough(second.Conduit())
	f.until("both to fail", func() bool { return refused.failure != nil && secondFar.failure != nil })
	require.ErrorIs(t, secondFar.failure, errGarbage)

	dialed, _ := f.connect()
	require.Nil(t, dialed.Conduit())
	_, err := f.DialThrough(func(int) error { return unix.ETOOMANYREFS }, 0, &end{})
	require.ErrorIs(t, err, ucs.ErrLimit)
}

func TestWhatIsPassedMayBeAnything(t *testing.T) {
	f := newFixture(t)
	memory := f.memory(memorySize(ring.MinSize))
	stream, garbled, silent := f.socketPair(unix.SOCK_STREAM), f.socketPair(unix.SOCK_SEQPACKET), f.socketPair(unix.SOCK_SEQPACKET)
	require.NoError(t, (&socket{fd: stream[0]}).send(helloPacket(ring.MinSize), memory))
	require.NoError(t, (&socket{fd: garbled[0]}).send([]byte("x"), memory))
	for range maxPending {
		for _, fd := range []int{int(memory.Fd()), stream[1], garbled[1], silent[1]} {
			require.NoError(t, f.pass(fd))
		}
	}
	f.deliver(f.connectThrough(f.pass))
	require.Len(t, f.accepted, 1)
}

// The fixture finds the descriptors that the option would leave.
func TestTheOptionsOfAPassedSocketDoNoHarm(t *testing.T) {
	f := newFixture(t)
	near, far := f.connectThrough(func(fd int) error {
		require.NoError(t, unix.SetNonblock(fd, false))
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSPIDFD, 1) // since Linux 6.5
		return f.pass(fd)
	})
	require.ErrorIs(t, new(inbox).read(far.shared.socket.fd), unix.EAGAIN)
	far.Admit()
	_, err := near.Ask(Query{}, near)
	require.NoError(t, err)
	f.until("an answer", func() bool { return len(near.granted) > 0 })
}
