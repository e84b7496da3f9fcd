package core

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// ErrGoodbye is the failure of an endpoint that the peer has closed in order.
var ErrGoodbye = fmt.Errorf("%w: the peer closed the endpoint", ucs.ErrPeerClosed)

// Fail ends the endpoint as soon as no transport is calling us. The first reason stands.
func (e *Endpoint) Fail(err error) {
	if !endpointStates.Allows(e.state, failed) {
		return
	}
	e.stopWith(failed, err)
	e.linger.stop()
	e.worker.Later(e.teardown)
}

func (e *Endpoint) stopWith(state endpointState, err error) {
	endpointStates.Move(&e.state, state)
	if e.err == nil {
		e.err = err
		e.notify(Refusing)
	}
}

// Violation fails the endpoint of a peer that has broken the protocol.
func (e *Endpoint) Violation(what string) {
	e.Fail(fmt.Errorf("%w: the peer sent %s", ucs.ErrPeerFailed, what))
}

func (e *Endpoint) receiveGoodbye() {
	if e.state == lingering {
		e.err = ErrGoodbye // which explains why the lane has failed
	}
	e.Fail(ErrGoodbye)
}

func (e *Endpoint) endedByFailure() bool {
	return !errors.Is(e.err, ucs.ErrClosed) && !errors.Is(e.err, ErrGoodbye)
}

// teardown frees all that a failed endpoint holds, and fails its operations.
func (e *Endpoint) teardown() {
	w := e.worker
	if e.shutdown == parting { // a peer that hangs up on our goodbye has not failed
		e.err = ucs.ErrClosed
	}
	e.counters.failed = e.endedByFailure()
	e.logEnded()

	// The operations' buffers are free only when the lanes are closed.
	e.notify(LanesClosing)
	if e.handshake != nil {
		e.handshake.Close()
	}
	if e.repair != nil {
		e.repair.Close()
	}
	for l := range e.OpenLanes() {
		l.Close()
		l.log = nil
	}
	w.deferred.runTasks()

	endpointStates.Move(&e.state, ended)
	delete(w.endpoints, e.id)
	w.Counters.Add(e.traffic())
	e.addTrafficTo(w.byTransport)
	close(e.done)

	if e.connect != nil {
		e.connect.Complete(e.err)
	}
	e.eachProtocol(func(p Protocol) { p.Close(e.err) })
	for _, d := range e.drains.Snapshot() {
		d.drop(e.err)
	}
	w.incoming.noteEnded(e)
}
