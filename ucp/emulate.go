package ucp

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	// maxUnanswered bounds an endpoint's emulated requests, and so the replies
	// that a target must be able to queue.
	maxUnanswered = 256
	// maxEmulatedGet keeps one reply from holding up the others for long.
	maxEmulatedGet = 256 << 10
)

// emulation is an endpoint's state for emulated operations.
type emulation struct {
	unanswered int
	// puts are answered in order, and so carry no request id.
	puts list[fragment]

	placing bool // a transport has the target of a put, so beginServing is in force
	delay   int  // turns for which replies wait for the rest of a put
}

// ask sends the request for a fragment, whose header is in the worker's scratch space.
func (f *fragment) ask(id uint8, header []byte) error {
	e := f.op.endpoint
	if e.unanswered++; e.unanswered > maxUnanswered || !e.messages.send(id, header, nil, 0) {
		f.release()
		return uct.ErrBusy
	}
	f.awaited = true
	return nil
}

// emulate asks for the start of buf, and returns how much that was.
func (o *op) emulate(buf []byte) (n int, err error) {
	e, w, r := o.endpoint, o.endpoint.worker, o.current.Remote
	address := r.base + o.current.Offset
	if o.kind == kindPut {
		n, err = o.emulatePut(address, buf)
	} else {
		n = min(len(buf), maxEmulatedGet)
		f := o.newFragment(nil, r, buf[:n])
		m := wire.Get{Address: address, Length: uint64(n), Endpoint: e.peerID, Request: e.maskID(f.id)}
		err = f.ask(wire.IDGet, m.Append(w.header[:0]))
	}
	if err != nil {
		return 0, err
	}
	return n, nil
}

// emulatePut makes a fragment of each message, since each is answered.
func (o *op) emulatePut(address uint64, buf []byte) (int, error) {
	e := o.endpoint
	room := e.messages.conn.MaxMessage() - wire.PutHeader
	// Filling the window's last places would cut a stream of puts into short writes.
	if buf = buf[:min(len(buf), maxDelayed*room)]; len(buf) > (maxUnanswered-e.unanswered)*room {
		return 0, uct.ErrBusy
	}
	header := wire.Put{Address: address, Endpoint: e.peerID}.Append(e.worker.header[:0])
	n, ok := e.messages.sendSplit(wire.IDPut, header, wire.PutCounter, buf)
	if !ok {
		return 0, uct.ErrBusy
	}
	for left := n; left > 0; left -= room {
		f := o.newFragment(nil, o.current.Remote, nil)
		f.awaited = true
		e.unanswered++
		e.puts.push(&f.answer, f)
	}
	return n, nil
}

func (o *op) emulateAtomic() error {
	e, w, a := o.endpoint, o.endpoint.worker, &o.atomic
	f := o.newFragment(nil, o.current.Remote, nil)
	m := wire.Atomic{
		Address: a.Address, Endpoint: e.peerID, Request: e.maskID(f.id),
		Size: a.Size, Op: a.Op, Operand: a.Operand, Compare: a.Compare,
	}
	return f.ask(wire.IDAtomic, m.Append(w.header[:0]))
}

// awaiting finds the get or atomic that a peer's answer names.
func (e *Endpoint) awaiting(request uint64) *fragment {
	if f := e.worker.fragments.find(e.maskID(request)); f != nil && f.awaited && f.op.endpoint == e && f.op.kind != kindPut {
		return f
	}
	return nil
}

func (f *fragment) answered(err error) {
	f.awaited = false
	f.answer.leave()
	f.Complete(err)
}

func (e *Endpoint) answerPut(err error) bool {
	f := e.puts.front()
	if f != nil {
		f.answered(err)
	}
	return f != nil
}

// getTarget finds the get whose next length bytes a message brings, or nil.
func (e *Endpoint) getTarget(message []byte, length int) *fragment {
	m, _, ok := wire.ParsePart(wire.IDGetReply, message)
	f := e.awaiting(m.Of)
	if !ok || f == nil || f.op.kind != kindGet || m.Offset != uint64(f.received) || length > len(f.buf)-f.received {
		return nil
	}
	return f
}

func (e *Endpoint) placeGet(head []byte, length int) []byte {
	if f := e.getTarget(head, length); f != nil && !f.op.abandoned { // else the buffer is the caller's again
		return f.buf[f.received:][:length]
	}
	return nil
}

func (e *Endpoint) placedGet(head []byte, length int, whole bool) bool {
	f := e.getTarget(head, length)
	if f == nil {
		return false
	}
	if !whole {
		f.err = fault.Err
	}
	if f.received += length; f.received == len(f.buf) {
		f.answered(f.err)
	}
	return true
}

func (e *Endpoint) answerGet(message []byte) bool {
	_, data, _ := wire.ParsePart(wire.IDGetReply, message)
	var err error
	if buf := e.placeGet(message, len(data)); buf != nil {
		err = fault.Copy(buf, data)
	}
	return e.placedGet(message, len(data), err == nil)
}

func (e *Endpoint) answerAtomic(message []byte) bool {
	m, ok := wire.ParseAtomicReply(message)
	f := e.awaiting(m.Request)
	if !ok || f == nil || f.op.kind != kindAtomic || m.Size != f.op.atomic.Size {
		return false
	}
	f.op.atomic.Old = m.Old
	f.answered(nil)
	return true
}

var errTargetFault = fmt.Errorf("at the owner: %w", fault.Err)

func (e *Endpoint) answerRefusal(m *wire.Control) bool {
	err := errRevoked
	if m.Faulted {
		err = errTargetFault
	} else if m.Kind == wire.Unsupported {
		err = fmt.Errorf("%w: the owner's adapter could not perform this atomic; its log says why", ucs.ErrUnsupported)
	}
	if m.Request == 0 {
		return e.answerPut(err)
	}
	f := e.awaiting(m.Request)
	if f != nil {
		f.answered(err)
	}
	return f != nil
}
