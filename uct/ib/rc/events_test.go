package rc_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestSharedQueueEvents(t *testing.T) {
	r := newRig(t)
	for event, queue := range map[verbs.EventType]string{verbs.EventCQError: "completion", verbs.EventSRQError: "shared receive"} {
		a, b := r.connect()
		a.reaches(b)
		r.a.woken.Store(false)
		r.a.kernel.raise(verbs.Event{Type: event})
		r.True(r.a.woken.Load())
		r.until("the failure", a.failed)
		r.ErrorIs(a.failure, ucs.ErrPeerFailed)
		r.ErrorContains(a.failure, "broken "+queue)
		r.NoError(a.Close())
	}
}

func TestFatalQPEvent(t *testing.T) {
	r := newRig(t)
	other, otherPeer := r.connect()
	for event, text := range map[verbs.EventType]string{
		verbs.EventQPFatal: "fatal error of the QP", verbs.EventQPRequest: "invalid request", verbs.EventQPAccess: "key, range or right",
	} {
		a, _ := r.connect()
		r.a.kernel.raise(verbs.Event{Type: event, QP: r.a.newest})
		r.until("the failure", a.failed)
		r.ErrorIs(a.failure, ucs.ErrPeerFailed)
		r.ErrorContains(a.failure, text)
	}
	other.reaches(otherPeer)
}
