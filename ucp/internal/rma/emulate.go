package rma

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// maxEmulatedGet keeps one reply from holding up the others for long.
const maxEmulatedGet = 256 << 10

// emulate asks the target's software for the start of piece, and returns how much that was.
func (t *Transfer) emulate(piece []byte) (int, error) {
	address := t.current.remote.base + t.remoteOffset()
	if t.op == OpPut {
		return t.emulatePut(address, piece)
	}
	return t.emulateGet(address, min(len(piece), maxEmulatedGet))
}

// emulationFlags lets the messages of a burst or a batch share a packet.
func (t *Transfer) emulationFlags() uct.Flags {
	return core.MoreIf(t.endpoint.worker.core.HeldBack() || t.hasMoreBlocks())
}

// emulatePut makes a query of each message, since each is answered.
func (t *Transfer) emulatePut(address uint64, piece []byte) (int, error) {
	e := t.endpoint
	lane := e.core.Messages()
	room := lane.MaxMessage() - wire.PutHeader
	piece = piece[:min(len(piece), core.MaxSplit*room)]
	// Filling the window's last places would cut a stream of puts into short writes.
	if len(piece) > (maxUnanswered-e.queries.count)*room {
		return 0, uct.ErrBusy
	}
	m := wire.Put{Address: address, Endpoint: e.core.Peer().Endpoint, Memory: t.current.remote.key.Type}
	n, sent := lane.SendSplit(wire.IDPut, m.Append(e.worker.core.Header()), wire.PutCounter, piece, t.emulationFlags())
	if !sent {
		return 0, uct.ErrBusy
	}
	for left := n; left > 0; left -= room {
		e.newQuery(&e.queries.puts).transfer = t
		t.queries++
	}
	return n, nil
}

func (t *Transfer) emulateGet(address uint64, length int) (int, error) {
	e := t.endpoint
	q := e.newQuery(&e.queries.named)
	m := wire.Get{Address: address, Length: uint64(length), Endpoint: e.core.Peer().Endpoint, Request: q.id, Memory: t.current.remote.key.Type}
	if !e.ask(q, wire.IDGet, m.Append(e.worker.core.Header()), t.emulationFlags()) {
		return 0, uct.ErrBusy
	}
	q.transfer, q.position, q.length = t, t.position, length
	t.queries++
	t.inFlight += length
	return length, nil
}

func (a *Atomic) emulate() error {
	e, args := a.endpoint, &a.args
	q := e.newQuery(&e.queries.named)
	m := wire.Atomic{
		Address: args.Address, Endpoint: e.core.Peer().Endpoint, Request: q.id,
		Size: args.Size, Op: args.Op, Operand: args.Operand, Compare: args.Compare,
	}
	if !e.ask(q, wire.IDAtomic, m.Append(e.worker.core.Header()), core.MoreIf(e.worker.core.HeldBack())) {
		return uct.ErrBusy
	}
	q.atomic, a.queried = a, true
	return nil
}

// ask sends the message of a new query. If the window or the lane is full, it frees the query.
func (e *Endpoint) ask(q *query, id uint8, message []byte, flags uct.Flags) bool {
	sent := e.queries.count <= maxUnanswered && e.core.Messages().Send(id, message, nil, flags)
	if !sent {
		e.queries.free(e.worker, q)
	}
	return sent
}
