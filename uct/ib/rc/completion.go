package rc

import (
	"encoding/binary"
	"errors"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// completions is an interface as an [adapter.Handler].
type completions iface

// Sent implements [adapter.Handler].
func (c *completions) Sent(id uint64, reply []byte) {
	e, last := c.endpoints.find(uint32(id>>32)), serial(id)
	if e == nil || !e.awaits(last) {
		return
	}
	e.advance(last)
	for q := &e.kept; !q.empty(); q.head++ {
		r := q.at(q.head)
		if r.serial.after(last) {
			break
		}
		var err error
		switch {
		case r.into == nil && r.atomic == nil || e.handler == nil:
		case r.serial != last || reply == nil:
			err = e.deliver(r, nil)
		case len(r.into) == len(reply):
			err = fault.Copy(r.into, reply)
		default:
			err = e.deliver(r, reply)
		}
		if r.done != nil && e.handler != nil {
			r.done.Complete(err)
		}
		r.done, r.into, r.atomic = nil, nil, nil
		if r.buffer != noBuffer {
			e.freeScratch(r)
		}
	}
}

// awaits reports whether a request is outstanding.
func (e *endpoint) awaits(s serial) bool { return s-e.completed-1 < e.added-e.completed }

// advance counts the requests up to last as completed.
func (e *endpoint) advance(last serial) {
	e.iface.tx.free += int(last - e.completed)
	e.completed = last
}

var errReplyLength = errors.New("the adapter has given a reply of the wrong length")

// deliver hands over the result of a get or an atomic. reply is nil unless that was in the completion.
func (e *endpoint) deliver(r *request, reply []byte) error {
	if reply == nil && r.buffer == noBuffer { // the adapter has written to the caller's buffer
		return nil
	}
	size := len(r.into)
	if r.atomic != nil {
		size = atomicSize
	}
	if reply == nil {
		reply = e.iface.tx.bytes(r.buffer)[:size]
	}
	switch {
	case len(reply) != size:
		e.doom(errReplyLength)
		return e.err
	case r.atomic != nil:
		r.atomic.Old = binary.NativeEndian.Uint64(reply)
		return nil
	}
	return fault.Copy(r.into, reply)
}

// Failed implements [adapter.Handler].
func (c *completions) Failed(failed verbs.Completion) {
	if failed.ID&adapter.ReceiveID != 0 {
		(*iface)(c).receiveFailed(failed)
		return
	}
	e, last := c.endpoints.find(uint32(failed.ID>>32)), serial(failed.ID)
	if e == nil || !e.awaits(last) {
		return
	}
	e.salvage()
	failure := e.err
	if failed.Status != verbs.Flushed || failure == nil {
		failure = e.failure(failed)
	}
	if failed.Status != verbs.Flushed { // the requests before it have succeeded
		c.Sent(failed.ID&^(1<<32-1)|uint64(last-1), nil)
	}
	e.release(last, failure)
	e.report(failure)
}

// release ends the requests up to last with an error.
func (e *endpoint) release(last serial, err error) {
	e.failed += last - e.completed
	e.advance(last)
	for q := &e.kept; !q.empty() && !q.at(q.head).serial.after(last); q.head++ {
		r := q.at(q.head)
		if r.done != nil && e.handler != nil {
			r.done.Complete(err)
		}
		if r.buffer != noBuffer {
			e.freeScratch(r)
		}
		*r = request{}
	}
}
