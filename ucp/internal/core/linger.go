package core

import (
	"errors"

	"github.com/ucxgo/ucxgo/ucs"
)

// linger keeps a failed endpoint receiving, as the news of its failure may have overtaken
// the peer's last messages. A peer whose Shutdown has succeeded must lose none of those.
type linger struct {
	endpoint *Endpoint
	// timer runs while it waits for the message lane's own end.
	timer ucs.Timer
	// polls is how many more polls it may last, and quiet how many in a row have brought nothing.
	polls, quiet int
}

const (
	// lingerPolls are enough to empty any transport's queue.
	lingerPolls = 1 << 16
	// quietPolls are enough for a transport that looks at its idle connections only now and then.
	quietPolls = 1 << 10
)

// FailAfterMessages is Fail for news that has not come by a lane. The endpoint receives
// until the transports have had nothing for us for a while.
func (e *Endpoint) FailAfterMessages(err error) {
	if l := e.startLingering(err); l != nil {
		e.worker.AfterEachPoll(l)
	}
}

// startLingering returns nil if the endpoint has failed before.
func (e *Endpoint) startLingering(err error) *linger {
	if !endpointStates.Allows(e.state, lingering) {
		return nil
	}
	e.stopWith(lingering, e.explain(err))
	e.linger = &linger{endpoint: e, polls: lingerPolls}
	return e.linger
}

// failWithLane fails the endpoint for an error of a lane that may still bring messages, or
// that is not the one which does.
func (e *Endpoint) failWithLane(err error) {
	// A close at the peer gives neither of these errors at once, so no message is close behind.
	// A hidden endpoint has no messages to wait for.
	if e.hidden || !e.Can(SingleLane) || errors.Is(err, ucs.ErrAccess) || errors.Is(err, ucs.ErrTimeout) {
		e.FailAfterMessages(err)
		return
	}
	l := e.startLingering(err)
	if l == nil {
		return
	}
	// If the peer has closed, the message lane ends next. The timer is for when it has not.
	w := e.worker
	l.timer = w.Clock.AfterFunc(w.Settings.PeerTimeout/ticksPerTimeout, func() {
		w.Lock()
		defer w.Unlock()
		w.AfterEachPoll(l)
		w.WakeBackground()
	})
}

// Polled implements [PollHook].
func (l *linger) Polled(quiet bool) (again bool) {
	l.polls--
	l.quiet++
	if !quiet {
		l.quiet = 0
	}
	e := l.endpoint
	if l.quiet == quietPolls || l.polls == 0 {
		e.Fail(e.err)
	}
	return e.state == lingering
}

func (l *linger) stop() {
	if l != nil && l.timer != nil {
		l.timer.Stop()
	}
}
