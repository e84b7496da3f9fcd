package wireup

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/uctext/handover"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// Over a Unix socket a client passes the connections of shared memory to the server, so the two
// need no namespace in common. A repair passes its own over the lane that came that way.

// passage leads to the peer's interfaces that are a [handover.Passer].
type passage struct {
	to  func(entry int) handover.Conduit
	pid int
}

// passage returns nil if the handshake has none.
func (h *initiator) passage() *passage {
	if h.repairer != nil {
		if conduit := conduitOf(h.repairer.endpoint.Messages()); conduit != nil {
			return &passage{to: func(int) handover.Conduit { return conduit }}
		}
	}
	if h.socket == nil || !h.socket.invitation.Passes || !h.socket.IsUnix() {
		return nil
	}
	return &passage{to: h.socket.conduitTo, pid: h.socket.peerPID()}
}

func conduitOf(l *core.Lane) handover.Conduit {
	if passed, ok := l.Conn().(handover.Passed); ok {
		return passed.Conduit()
	}
	return nil
}

// asNeighbour returns a peer's address as if the interfaces that a passage leads to were on our
// own devices, since it no longer matters where they are.
func asNeighbour(peer *wire.WorkerAddress, ifaces []*core.Iface) *wire.WorkerAddress {
	near := *peer
	near.Entries = slices.Clone(peer.Entries)
	for _, iface := range ifaces {
		if _, passes := iface.Interface.(handover.Passer); !passes {
			continue
		}
		for i := range near.Entries {
			if entry := &near.Entries[i]; entry.Name == iface.WireName() {
				entry.Device = iface.Address().Device
			}
		}
	}
	return &near
}

// serve has a plan's pairs use the passage where they can.
func (p *passage) serve(plan *Plan) {
	for _, pair := range plan.pairs {
		if passer, passes := pair.Interface.(handover.Passer); passes {
			pair.dial = func(h uct.Handler) (uct.Endpoint, error) { return passer.DialThrough(p.to(pair.Target), p.pid, h) }
		}
	}
}

func (s *Socket) peerPID() int {
	if cred := PeerCred(s.Conn); cred != nil {
		return int(cred.Pid)
	}
	return 0
}

func (s *Socket) conduitTo(entry int) handover.Conduit {
	return func(passed int) error {
		if s.taken {
			return errTaken
		}
		return brokenOff(handover.Control(s.Conn, func(fd int) error {
			return unix.Sendmsg(fd, []byte{wire.PassedMark | byte(entry)}, unix.UnixRights(passed), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		}))
	}
}

// maxPassed is more sockets than a wireup needs, however often it begins anew.
const maxPassed = 32

// Attend is the server's part while its client does the wireup. It returns when the client has
// hung up or misbehaved, when the connection has become the endpoint's, or when the bound ends.
// It is called without the lock.
func (w *Worker) Attend(s *Socket) {
	for range maxPassed {
		next, file, err := s.peek()
		if err != nil {
			return
		}
		if next&wire.PassedMark == 0 && file == nil {
			w.attendCarried(s)
			return
		}
		if file != nil { // a proxy passes on only the byte
			w.acceptPassed(s, int(next&^wire.PassedMark), file)
		}
		if _, err := s.Conn.Read(make([]byte, 1)); err != nil {
			return
		}
	}
}

func (w *Worker) acceptPassed(s *Socket, entry int, file *os.File) {
	if ifaces := w.listed(); entry < len(ifaces) {
		if passer, passes := ifaces[entry].Interface.(handover.Passer); passes {
			passer.AcceptPassed(s.Context, file, s.peerPID())
			return
		}
	}
	_ = file.Close()
}

const (
	// descriptorPause paces the wait for a free descriptor.
	descriptorPause = 10 * time.Millisecond
	// maxDenials tells a descriptor that a security module withholds from one that found no room.
	maxDenials = 3
)

// peek waits for the next byte and leaves it in the socket, with a copy of the descriptor that it
// brings. So it can wait until there is room for that, as an accept does.
func (s *Socket) peek() (next byte, file *os.File, err error) {
	for denials, warned := 0, false; ; time.Sleep(descriptorPause) {
		var lost bool
		if next, file, lost, err = s.peekOnce(); !lost || denials == maxDenials {
			return next, file, err
		}
		spare, lack := handover.Duplicate(s.Conn)
		if lack == nil {
			_ = unix.Close(spare)
			denials++
		} else if !warned {
			warned = true
			s.worker.Log.Warn("a peer has to wait", zap.Error(mmap.Limit("accept", lack)))
		}
	}
}

var errHungUp = errors.New("the client has hung up")

func (s *Socket) peekOnce() (next byte, file *os.File, lost bool, err error) {
	raw, err := s.Conn.SyscallConn()
	if err != nil {
		return 0, nil, false, err
	}
	data, rights := make([]byte, 1), make([]byte, unix.CmsgLen(4)) // room for exactly one
	var n, rightsLength, flags int
	ended := raw.Read(func(fd uintptr) bool {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			n, rightsLength, flags, _, err = unix.Recvmsg(int(fd), data, rights, unix.MSG_PEEK|unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = cmp.Or(ended, err); err != nil || n == 0 {
		return 0, nil, false, cmp.Or(err, errHungUp)
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:rightsLength]) // the kernel wrote them
	for _, m := range messages {
		if fds, _ := unix.ParseUnixRights(&m); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "client's socket")
		}
	}
	return data[0], file, file == nil && flags&unix.MSG_CTRUNC != 0, nil
}
