package core

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// Receive implements [uct.Handler].
func (l *Lane) Receive(id uint8, data []byte) {
	race.Sync()
	switch e := l.endpoint; {
	case e.state == established && l == e.messages && e.liveness.acknowledged && id < wire.IDControl:
		// This is countReceived and Dispatch for the usual message, without their calls.
		e.Heard()
		if reportDue := l.log.count(len(data)); reportDue {
			l.reportReceived()
		}
		receive := e.worker.protocols.handlers[id].Receive
		if valid := receive != nil && receive(e, id, data); !valid {
			e.badMessage(id)
		}
	case !e.listening():
		if e.handshake != nil {
			e.handshake.Receive(l, id, data)
		}
	case l != e.messages && e.Can(SingleLane):
		e.Violation("a message on the wrong lane")
	case l.log != nil:
		l.receiveLogged(id, data)
	default:
		e.Dispatch(id, data)
	}
}

// listening reports whether messages go to the protocols.
func (e *Endpoint) listening() bool { return e.wiredUp && e.Receiving() }

// Dispatch gives a message to the handler of its id.
func (e *Endpoint) Dispatch(id uint8, data []byte) {
	e.hear(id)
	var valid bool
	if id == wire.IDControl {
		valid = e.Can(Probes) && e.receiveControl(data)
	} else if h := e.worker.handler(id); h != nil && h.Receive != nil {
		valid = h.Receive(e, id, data)
	}
	if !valid {
		e.badMessage(id)
	}
}

func (w *Worker) handler(id uint8) *Handler {
	if int(id) >= len(w.protocols.handlers) {
		return nil
	}
	return &w.protocols.handlers[id]
}

func (e *Endpoint) badMessage(id uint8) { e.Violation(fmt.Sprintf("a bad message of type %d", id)) }

// receiveControl ignores a kind that it does not know, as a later release may add some.
func (e *Endpoint) receiveControl(data []byte) bool {
	m, valid := wire.ParseControl(data)
	switch controls := &e.worker.protocols.controls; {
	case !valid:
	case m.Kind == wire.Probe:
		e.messages.signal(wire.Alive)
	case m.Kind == wire.Received && e.messages.log != nil:
		e.messages.log.sent.Forget(m.Messages)
		e.schedule() // a full log may have held sends back
	case m.Kind == wire.Resume && e.repair != nil:
		e.resumeLater(m)
	case m.Kind == wire.Revoked:
		e.writes.seen++
	case m.Kind == wire.Goodbye:
		e.receiveGoodbye()
	case int(m.Kind) < len(controls) && controls[m.Kind] != nil:
		valid = controls[m.Kind](e, m)
	}
	return valid
}

// Addressee returns the endpoint that a message names, itself or by one of its requests.
// If the message is of a kind that names nothing, named is false.
func (w *Worker) Addressee(id uint8, data []byte) (e *Endpoint, named bool) {
	name, value := wire.Addressee(id, data)
	switch name {
	case wire.NamesEndpoint:
		return w.endpoints[value], true
	case wire.NamesRequest:
		return w.handler(id).Identify(value), true
	default:
		return nil, false
	}
}

// Place implements [bulk.Placer].
func (l *Lane) Place(id uint8, head []byte, length int) (skip int, buf []byte) {
	race.Sync()
	e := l.endpoint
	h := e.worker.handler(id)
	if h == nil || h.Placer == nil || !e.listening() || l != e.messages && e.Can(SingleLane) {
		return 0, nil
	}
	skip, buf = h.Placer.Place(e, head, length)
	if buf != nil {
		l.placer = h.Placer
		e.hear(id)
	}
	return skip, buf
}

// Release implements [bulk.Placer].
func (l *Lane) Release() {
	if placer := l.placer; placer != nil {
		l.placer = nil
		placer.Release(l.endpoint)
	}
}

// Placed implements [bulk.Placer].
func (l *Lane) Placed(id uint8, head []byte, length int, whole bool) {
	race.Sync()
	e := l.endpoint
	if !e.listening() {
		return
	}
	e.Heard()
	l.countReceived(length)
	if !e.worker.handler(id).Placer.Placed(e, head, length, whole) {
		e.badMessage(id)
	}
}
