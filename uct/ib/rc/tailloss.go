package rc

import (
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

const (
	lossCheckPeriod = 50 * time.Millisecond
	// maxLossChecks ends the probes of a request at about 6 s. The adapter has resent it by then.
	maxLossChecks = 128
	// The handler is told of a stall after 0.8 s, and again after 3.2 s.
	briefStall, lastingStall = 16, 64
)

// tailLoss shortens the wait for a lost packet that no other follows. The adapter would
// resend it only after its timeout, which is seconds. But a later packet shows the peer's
// adapter the gap, and that asks for the missing ones at once. So an endpoint whose requests
// do not move gets an empty write, at doubling intervals.
type tailLoss struct {
	watched []*endpoint
	timer   ucs.Timer
}

// stall is what tailLoss knows of one endpoint.
type stall struct {
	watched   bool
	completed serial // at the last check
	checks    int    // in a row that have found it so
}

// watchForLoss follows a post of an endpoint that is not watched yet.
func (i *iface) watchForLoss(e *endpoint) {
	t := &i.tailLoss
	e.stall = stall{watched: true}
	t.watched = append(t.watched, e)
	switch {
	case t.timer == nil:
		t.timer = i.view.Env.Clock.AfterFunc(lossCheckPeriod, func() { i.signal(signalLoss) })
	case len(t.watched) == 1:
		t.timer.Reset(lossCheckPeriod)
	}
}

// checkForLoss probes the endpoints that are stalled, and stops watching those that are idle.
func (i *iface) checkForLoss() {
	i.submit() // which may add to the list
	t := &i.tailLoss
	kept := t.watched[:0]
	for _, e := range t.watched {
		s := &e.stall
		if e.completed != s.completed {
			s.completed, s.checks = e.completed, 0
		}
		s.checks++
		s.watched = e.err == nil && e.outstanding() > 0 && s.checks <= maxLossChecks
		if !s.watched {
			continue
		}
		kept = append(kept, e)
		if s.checks == briefStall || s.checks == lastingStall {
			e.tellOfStall(s.checks == lastingStall)
		}
		if s.checks > 1 && s.checks&(s.checks-1) == 0 && e.hasRoom() {
			e.mark(nil)
		}
	}
	clear(t.watched[len(kept):])
	t.watched = kept
	if len(kept) > 0 {
		t.timer.Reset(lossCheckPeriod)
	}
}

func (t *tailLoss) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.watched = nil
}
