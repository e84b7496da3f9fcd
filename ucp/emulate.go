package ucp

import (
	"fmt"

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

// emulation is the initiator's side of emulated operations.
type emulation struct {
	unanswered int
	// puts are answered in order, and so carry no request id.
	puts list[fragment]
}

// ask sends the request for a fragment, whose header is in the worker's scratch space.
func (f *fragment) ask(id uint8, header, payload []byte) error {
	e := f.op.endpoint
	if e.unanswered++; e.unanswered > maxUnanswered || !e.messages.send(id, header, payload, 0) {
		f.release()
		return uct.ErrBusy
	}
	f.awaited = true
	return nil
}

// emulate asks for the start of buf, and returns how much that was.
func (o *op) emulate(buf []byte) (int, error) {
	e, w, r := o.endpoint, o.endpoint.worker, o.current.Remote
	address := r.base + o.current.Offset
	if o.kind == kindPut {
		buf = buf[:min(len(buf), e.messages.conn.MaxMessage()-wire.PutHeader)]
		f := o.newFragment(nil, r, nil)
		if err := f.ask(wire.IDPut, wire.Put{Address: address, Endpoint: e.peerID}.Append(w.header[:0]), buf); err != nil {
			return 0, err
		}
		e.puts.push(&f.answer, f)
	} else {
		buf = buf[:min(len(buf), maxEmulatedGet)]
		f := o.newFragment(nil, r, buf)
		m := wire.Get{Address: address, Length: uint64(len(buf)), Endpoint: e.peerID, Request: f.id}
		if err := f.ask(wire.IDGet, m.Append(w.header[:0]), nil); err != nil {
			return 0, err
		}
	}
	w.stats.StagedBytes += uint64(len(buf))
	w.stats.EmulatedBytes += uint64(len(buf))
	return len(buf), nil
}

func (o *op) emulateAtomic() error {
	e, w, a := o.endpoint, o.endpoint.worker, &o.atomic
	f := o.newFragment(nil, o.current.Remote, nil)
	m := wire.Atomic{
		Address: a.Address, Endpoint: e.peerID, Request: f.id,
		Size: a.Size, Op: a.Op, Operand: a.Operand, Compare: a.Compare,
	}
	if err := f.ask(wire.IDAtomic, m.Append(w.header[:0]), nil); err != nil {
		return err
	}
	w.stats.EmulatedOps++
	w.stats.EmulatedBytes += uint64(a.Size)
	return nil
}

// awaiting finds the get or atomic that a peer's answer names.
func (e *Endpoint) awaiting(request uint64) *fragment {
	if f := e.worker.fragments.find(request); f != nil && f.awaited && f.op.endpoint == e && f.op.kind != kindPut {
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

func (e *Endpoint) answerGet(message []byte) bool {
	m, data, ok := wire.ParsePart(wire.IDGetReply, message)
	f := e.awaiting(m.Of)
	if !ok || f == nil || f.op.kind != kindGet || m.Offset != uint64(f.received) || len(data) > len(f.buf)-f.received {
		return false
	}
	if !f.op.abandoned { // else the buffer is the caller's again
		copy(f.buf[f.received:], data)
	}
	if f.received += len(data); f.received == len(f.buf) {
		f.answered(nil)
	}
	return true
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

func (e *Endpoint) answerRefusal(m *wire.Control) bool {
	err := errRevoked
	if m.Kind == wire.Unsupported {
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
