package rc_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/uct"
)

func TestPauseStopsThePeerAfterItsWindow(t *testing.T) {
	r := newRig(t)
	a, b := r.connect()
	pauser := b.PairedEndpoint.(uct.Pauser)
	pauser.Pause(true)
	sent := 0
	for a.sent(nil, 0) {
		sent++
		r.Less(sent, 1000)
		r.NoError(a.do(a.Flush))
		r.until("the message", func() bool { return len(b.inbox) == sent }, r.a, r.b)
	}
	b.reaches(a)
	r.False(a.sent(nil, 0), "a message of ours carried a grant")
	pauser.Pause(false)
	r.until("a grant", func() bool { return a.sent(nil, 0) }, r.a, r.b)
}
