package rc_test

import (
	"syscall"
	"testing"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// slowConnect returns a pair whose end on side a waits for a MAC address.
func (r *rig) slowConnect() (a, b *end) {
	if r.a.resolve == nil {
		r.a.resolve = make(chan error)
		r.t.Cleanup(func() { close(r.a.resolve) })
	}
	a, b = r.a.newEnd(), r.b.newEnd()
	r.NoError(a.Connect(r.b.Address(), b.Address()))
	r.NoError(b.Connect(r.a.Address(), a.Address()))
	ready(b)
	return a, b
}

func TestSlowConnect(t *testing.T) {
	r := newRig(t, "UCX_RC_FC_WND_SIZE=1", "UCX_RC_TIMEOUT=300ms")
	other, otherPeer := r.connect()
	a, b := r.slowConnect()
	r.False(a.sent(nil, 0))
	_, err := a.Flush(&result{})
	r.ErrorIs(err, uct.ErrBusy)
	r.True(b.sent([]byte("early"), 0))
	other.reaches(otherPeer)

	r.a.woken.Store(false)
	r.a.resolve <- nil
	r.until("the wake-up", r.a.woken.Load, r.b)
	a.reaches(b)
	b.reaches(a)
	r.Equal([]string{"early", "ping"}, a.inbox)
}

func TestUnresolvedPeer(t *testing.T) {
	r := newRig(t)
	first, _ := r.slowConnect()
	second, b := r.slowConnect()
	r.a.resolve <- syscall.ETIMEDOUT // once, for all three
	r.until("the failures", func() bool { return first.failed() && second.failed() })
	for _, err := range []error{first.failure, second.failure, r.a.newEnd().Connect(r.b.Address(), b.Address())} {
		r.ErrorIs(err, ucs.ErrUnreachable)
		r.ErrorIs(err, syscall.ETIMEDOUT)
	}

	r.clock.Advance(peerTimeout)
	a, b := r.slowConnect()
	r.a.resolve <- nil
	a.reaches(b)
}

func TestCloseWhileConnecting(t *testing.T) {
	r := newRig(t)
	a, _ := r.slowConnect()
	r.NoError(a.Close())
	r.ErrorIs(a.Send(0, nil, nil, 0), ucs.ErrClosed)
	r.Zero(r.a.closed, "the QP is in use")
	r.a.resolve <- nil
	r.until("the QP's end", func() bool { return r.a.closed != 0 })
	r.NoError(a.failure)

	// These are left to the interface's Close.
	r.slowConnect()
	r.slowConnect()
}
