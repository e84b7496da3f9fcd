package link

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/ring"
)

// side numbers the two ends. The shared memory starts with a page that has a
// block for each: the control of the ring that it writes, then its busy word.
// The dialer's ring and the acceptor's follow.
type side int

const (
	dialer side = iota
	acceptor

	blockSize = 512
	firstRing = 4096
)

func memorySize(ringSize int) int { return firstRing + 2*ringSize }

// Shared is what a link has in common with its peer. It can outlive the link,
// and is safe for any goroutine that holds it.
type Shared struct {
	socket  *socket
	memory  []byte
	side    side
	holders atomic.Int32
}

func (s *Shared) ring(writer side) (control, data []byte) {
	size := (len(s.memory) - firstRing) / 2
	return s.memory[writer*blockSize:], s.memory[firstRing+int(writer)*size:][:size]
}

func (s *Shared) busy(of side) *atomic.Uint64 {
	return word.At64(s.memory[of*blockSize+ring.ControlSize:])
}

// SetBusy tells the peer what we are working on, before any later read of ours.
func (s *Shared) SetBusy(v uint64) { s.busy(s.side).Store(v) }

// PeerBusy returns the peer's last SetBusy, or 0 if it has closed or died.
func (s *Shared) PeerBusy() uint64 {
	if v := s.busy(1 - s.side).Load(); v != 0 && !s.HungUp() {
		return v
	}
	return 0
}

// HungUp asks the kernel whether the peer has disconnected or died.
func (s *Shared) HungUp() bool { return s.socket.hungUp() }

// PeerPID returns the kernel's word on the peer's process id, which is 0 if our
// PID namespace has none for it.
func (s *Shared) PeerPID() (int, error) {
	if s.socket.passed {
		return s.socket.pid, nil
	}
	cred, err := unix.GetsockoptUcred(s.socket.fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, mmap.Limit("SO_PEERCRED", err)
	}
	return int(cred.Pid), nil
}

// Hold keeps s usable until a matching Release.
func (s *Shared) Hold() { s.holders.Add(1) }

// Release undoes a Hold. The link has one until it is closed.
func (s *Shared) Release() error {
	if s.holders.Add(-1) > 0 {
		return nil
	}
	return errors.Join(s.socket.close(), mmap.Unmap(s.memory))
}
