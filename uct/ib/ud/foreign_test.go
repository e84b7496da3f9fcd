package ud_test

import (
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct"
)

func TestPauseLosesNothing(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	r.True(b.ep.(uct.Identified).Native())
	pauser, s := b.ep.(uct.Pauser), newStream(a)
	pauser.Pause(true)
	for a.trySend(numbered(s.sent), 0) {
		s.sent++
	}
	r.pass(time.Second)
	r.Positive(s.sent)
	r.Zero(s.received)
	pauser.Pause(false)
	r.until("the messages", func() bool { return s.received == s.sent })
	r.NoError(a.failure)
}
