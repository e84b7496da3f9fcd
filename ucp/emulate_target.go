package ucp

import (
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// The answers to at most maxDelayed pieces of a put wait for the next piece, for
// delayTurns polls.
const (
	maxDelayed = 32
	delayTurns = 64
)

// reply is what a target owes for an emulated request.
type reply struct {
	id      uint8     // of the message
	refusal wire.Kind // if id is IDControl
	faulted bool
	request uint64
	// The rest of a get, or the old value and size of an atomic.
	address, length, offset uint64
	old                     uint64
}

func refuse(request uint64) reply {
	return reply{id: wire.IDControl, refusal: wire.Refuse, request: request}
}

func refuseFault(request uint64) reply {
	r := refuse(request)
	r.faulted = true
	return r
}

// owe queues a reply, and reports whether the peer keeps to its window.
func (e *Endpoint) owe(r reply) bool {
	e.replies, e.delay = append(e.replies, r), 0
	if e.schedule(); e.foreign { // C has no window
		e.throttle()
		return true
	}
	return len(e.replies) <= maxUnanswered
}

// beginServing keeps the context's regions from being closed, until endServing.
func (c *Context) beginServing() {
	c.mu.RLock()
	race.SyncIO()
}

func (c *Context) endServing() {
	race.SyncIO()
	c.mu.RUnlock()
}

func (e *Endpoint) servePut(message []byte) bool {
	m, data, ok := wire.ParsePut(message)
	if !ok || m.Endpoint != e.id {
		return false
	}
	c := e.worker.context
	c.beginServing()
	defer c.endServing()
	mem, target := c.target(m.Address, uint64(len(data)), RemoteWrite)
	if mem == nil {
		return e.owe(refuse(0))
	}
	if fault.Copy(target, data) != nil {
		return e.owe(refuseFault(0))
	}
	return e.owePut(len(message))
}

// placedPut answers a put that a transport has placed, or has dropped in the middle
// because its target was closed or faulted.
func (e *Endpoint) placedPut(head []byte, whole bool, length int) bool {
	if whole {
		return e.owePut(length)
	}
	if e.placePut(head, length-wire.PutHeader) == nil {
		return e.owe(refuse(0))
	}
	e.messages.Release()
	return e.owe(refuseFault(0))
}

// placePut keeps the target from being closed until [lane.Release].
func (e *Endpoint) placePut(head []byte, length int) []byte {
	m, _, _ := wire.ParsePut(head)
	if m.Endpoint != e.id {
		return nil
	}
	c := e.worker.context
	c.beginServing()
	_, target := c.target(m.Address, uint64(length), RemoteWrite)
	if e.placing = target != nil; !e.placing {
		c.endServing()
	}
	return target
}

// owePut answers a put that came in a message of length bytes. A full one is
// likely to have more behind it, and their answers can share a packet.
func (e *Endpoint) owePut(length int) bool {
	ok := e.owe(reply{id: wire.IDCompletion})
	if e.messages.splitter != nil && length == e.messages.conn.MaxMessage() && len(e.replies) < maxDelayed {
		e.delay = delayTurns
	}
	return ok
}

func (e *Endpoint) serveGet(message []byte) bool {
	m, ok := wire.ParseGet(message)
	return ok && m.Endpoint == e.id && m.Request != 0 &&
		e.owe(reply{id: wire.IDGetReply, request: m.Request, address: m.Address, length: m.Length})
}

func (e *Endpoint) serveAtomic(message []byte) bool {
	m, ok := wire.ParseAtomic(message)
	if !ok || m.Endpoint != e.id {
		return false
	}
	c := e.worker.context
	c.beginServing()
	defer c.endServing()
	mem, target := c.target(m.Address, uint64(m.Size), RemoteRead|RemoteWrite)
	switch {
	case mem == nil || m.Address%uint64(m.Size) != 0:
		return e.owe(refuse(m.Request))
	case c.atomicDomain != wire.CPUDomain:
		return e.serveOnDevice(mem, m)
	}
	race.Sync()
	old, err := fault.Apply(target, m.Op, m.Operand, m.Compare)
	race.Sync()
	if err != nil {
		return e.owe(refuseFault(m.Request))
	}
	return e.owe(atomicReply(m, old))
}

func atomicReply(m wire.Atomic, old uint64) reply {
	if m.Request == 0 {
		return reply{id: wire.IDCompletion}
	}
	return reply{id: wire.IDAtomicReply, request: m.Request, old: old, length: uint64(m.Size)}
}

func (e *Endpoint) sendReplies() {
	if e.delay > 0 && !e.closing {
		e.delay--
		e.worker.posted++ // so that nobody sleeps on them
		return
	}
	sent, budget := 0, turnBytes
	for sent < len(e.replies) && e.sendReply(&e.replies[sent], moreIf(sent+1 < len(e.replies)), &budget) {
		sent++
	}
	e.replies = slices.Delete(e.replies, 0, sent)
	if e.foreign && sent > 0 {
		e.throttle()
	}
}

// sendReply reports whether all of r has left.
func (e *Endpoint) sendReply(r *reply, flags uct.Flags, budget *int) bool {
	header := e.worker.header[:0]
	switch r.id {
	case wire.IDGetReply:
		sent := false
		if e.worker.guard(func() { sent = e.sendData(r, budget) }) == nil || e.err != nil {
			return sent
		}
		*r = refuseFault(r.request)
		return e.sendReply(r, 0, budget)
	case wire.IDCompletion:
		header = wire.Completion{Endpoint: e.peerID}.Append(header)
	case wire.IDAtomicReply:
		header = wire.AtomicReply{Request: r.request, Old: r.old, Size: int(r.length)}.Append(header)
	default:
		if e.foreign {
			e.fail(errRefused)
			return false
		}
		header = (&wire.Control{Kind: r.refusal, Request: r.request, Faulted: r.faulted}).Append(header)
	}
	return e.messages.send(r.id, header, nil, flags)
}

func (e *Endpoint) sendData(r *reply, budget *int) bool {
	c := e.worker.context
	c.beginServing()
	defer c.endServing()
	// Looked up on each turn, as the owner may have closed it since the last.
	mem, data := c.target(r.address, r.length, RemoteRead)
	if mem == nil {
		*r = refuse(r.request)
		return e.sendReply(r, 0, budget)
	}
	for *budget > 0 {
		header := wire.Part{Of: r.request, Offset: r.offset}.Append(e.worker.header[:0])
		n, ok := e.messages.sendSplit(wire.IDGetReply, header, wire.PartCounter, data[r.offset:])
		if !ok {
			break
		}
		*budget -= n
		if r.offset += uint64(n); r.offset == r.length {
			return true
		}
	}
	return false
}
