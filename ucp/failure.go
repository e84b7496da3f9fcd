package ucp

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
)

// fail ends the endpoint, as soon as no transport is calling us. The first
// reason stands.
func (e *Endpoint) fail(err error) {
	if e.err == nil {
		e.err = err
		e.slow.Store(true)
		e.worker.later(e.teardown)
	} else if e.lingering() {
		e.linger = 0
		e.worker.ending = slices.DeleteFunc(e.worker.ending, func(other *Endpoint) bool { return other == e })
		e.worker.later(e.teardown)
	}
}

// drainPolls are enough to empty any transport's queue.
const drainPolls = 1 << 16

// failSoon is fail for news that may have overtaken the peer's last messages.
func (e *Endpoint) failSoon(err error) {
	if e.err == nil {
		e.err, e.linger = err, drainPolls
		e.slow.Store(true)
		e.worker.ending = append(e.worker.ending, e)
		e.worker.posted++
	}
}

func (e *Endpoint) lingering() bool { return e.linger > 0 }

// listening reports whether messages are handled.
func (e *Endpoint) listening() bool { return e.wiring == nil && (e.err == nil || e.lingering()) }

// violation fails the endpoint of a peer that broke the protocol.
func (e *Endpoint) violation(what string) {
	e.fail(fmt.Errorf("%w: the peer sent %s", ucs.ErrPeerFailed, what))
}

var errGoodbye = fmt.Errorf("%w: the peer closed the endpoint", ucs.ErrPeerFailed)

// teardown frees all that an ended endpoint holds, and fails its operations.
func (e *Endpoint) teardown() {
	w := e.worker
	if e.parting { // a peer that hangs up on our goodbye has not failed
		e.err = ucs.ErrClosed
	}
	if !errors.Is(e.err, ucs.ErrClosed) && !errors.Is(e.err, errGoodbye) {
		w.context.log.Info("endpoint failed", zap.String("peer", e.peerName()), zap.Error(e.err))
		if e.wiring == nil || !e.wiring.stranger {
			e.stats.FailedEndpoints = 1
		}
	}
	for r := range e.remotes {
		r.closeKeys()
	}
	if e.foreign {
		e.sayRemoved()
	}
	if e.introduced != nil {
		e.introduced.close()
	}
	if e.paired != nil {
		e.keepLanes()
	}
	// The buffers are free only when the lanes are closed.
	for _, l := range e.lanes {
		l.close()
	}
	if e.paired != nil {
		e.unpair()
	}
	if e.wiring != nil {
		e.wiring.end(w)
	}
	delete(w.endpoints, e.id)
	w.ended.add(e.traffic())
	close(e.done)
	ops := append(e.setups.items(), e.started.items()...)
	if e.mail != nil {
		e.endMail()
		ops = append(ops, e.mail.exchanges.items()...)
	}
	for _, o := range ops {
		o.drop(e.err)
	}
	e.replies, e.routes = nil, nil
}
