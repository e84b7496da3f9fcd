package rndv

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// receiver is the receiving side of a rendezvous.
type receiver struct {
	exchange
	link list.Link[*receiver]
	// peerRequest is the sender's id.
	peerRequest uint64
	// region holds the buffer, if any does.
	region *mem.Region
}

// minSplit is the size from which it pays that each side's CPU copies half of a payload.
const minSplit = 32 << 10

var errWithdrawn = fmt.Errorf("%w: the sender gave the message up", ucs.ErrPeerFailed)

func receiveRTS(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseRTS(message)
	return valid && m.Endpoint == ce.ID() && msg.Announce(ce, &m)
}

// Decline implements [msg.Rendezvous].
func (*worker) Decline(ce *core.Endpoint, rts msg.RTS) {
	stateOf(ce).sendAck(wire.IDATS, wire.RndvAck{Request: rts.Request, Length: rts.Length})
}

// Receive implements [msg.Rendezvous].
func (w *worker) Receive(ce *core.Endpoint, request *core.Request, rts msg.RTS) {
	e := stateOf(ce)
	r, id := w.receivers.Get(&e.owner)
	r.begin(e, r, request, int(rts.Length))
	r.id, r.peerRequest = id, rts.Request
	e.receivers.Push(&r.link, r)
	request.Delegate(r)
	if buf := request.Lease.Single(); buf != nil {
		r.region = request.Lease.Region(buf[:r.length])
	}

	if rts.Address == 0 || len(rts.Key) == 0 {
		r.ask(0, r.length)
		return
	}
	all := span{way: byGet, length: r.length, peerRequest: rts.Request}
	if remote := r.mappedRegion(rma.OpGet, rts.Key, rts.Address, r.length); remote != nil {
		all.length = r.shareCopy()
		w.copier.add(&r.exchange, all, remote, rts.Address)
	} else {
		r.startPart(all, rts.Address, rts.Key)
	}
}

// shareCopy is for a payload that our CPU can copy. It asks the sender's to copy the second
// half if that pays, and returns how much is left to us.
func (r *receiver) shareCopy() int {
	if r.length < minSplit || !r.region.Lends(uct.RemoteWrite) || !r.region.Mappable() || !r.mayGiveKey() {
		return r.length
	}
	half := r.length / 2 &^ 63
	r.ask(half, r.length-half)
	return half
}

// mayGiveKey keeps the buffer's key from a peer whose endpoint must outlive a receive that is
// given up, unless the key can be taken back.
func (r *receiver) mayGiveKey() bool {
	ce := r.endpoint.core
	return ce.Err() == nil && r.wanted() && (!ce.Can(core.Repairs) || ce.RevokesWrites())
}

// ask sends an RTR. For a long part it includes the key of the buffer's region, if the
// sender may write to that.
func (r *receiver) ask(offset, length int) {
	ce := r.endpoint.core
	w, lane := ce.Worker(), ce.Messages()
	m := wire.RTR{Sender: r.peerRequest, Receiver: r.id, Offset: uint64(offset), Length: uint64(length)}
	if length >= minSplit/2 && r.region.Lends(uct.RemoteWrite) && r.mayGiveKey() && rma.HasRMA(ce) &&
		wire.RTROverhead+len(r.region.Key()) <= min(lane.MaxMessage(), wire.MaxPackedKey) {
		m.Address, m.Key = r.region.AddressOf(r.request.Lease.Single()[offset:]), r.region.Key()
		r.keyed = true
	}
	w.Scratch = m.Append(w.Scratch[:0])
	lane.Queue(wire.IDRTR, w.Scratch)
}

func (r *receiver) partEnded(p span, err error) {
	if err != nil && r.keyed && r.live() && r.endpoint.core.Err() != nil { // the teardown takes the key back first
		return
	}
	if stopped := r.stopIfEndpointFailed(err); stopped {
		return
	}
	e := r.endpoint
	ats := wire.RndvAck{Request: r.peerRequest, Length: uint64(p.length)}
	switch {
	case err != nil && r.wanted():
		r.ask(p.offset, p.length)
		r.endIfDrained()
		return
	case r.withdrawal != nil:
		e.sendAck(wire.IDATS, wire.RndvAck{Request: r.peerRequest, Status: wire.StatusCanceled})
	case r.wanted() && e.core.Can(core.Recall):
		// The last byte counts only once the sender has sent it again, which confirms that
		// the send lasted beyond the get. A peer without Recall gives up no send.
		p.length--
		ats.Length--
		e.sendAck(wire.IDATS, ats)
		r.ask(p.offset+p.length, 1)
	default:
		e.sendAck(wire.IDATS, ats)
	}
	r.moved(p.length)
}

func receiveATP(ce *core.Endpoint, _ uint8, message []byte) bool {
	m, valid := wire.ParseRndvAck(message)
	r := stateOf(ce).receiver(m.Request)
	switch {
	case !valid || r == nil:
	case m.Status == 0:
		r.moved(int(min(m.Length, uint64(r.length))))
	case m.Status == wire.StatusCanceled:
		r.stop(errWithdrawn)
	default:
		r.stop(fmt.Errorf("%w: the sender failed with UCX status %d", ucs.ErrPeerFailed, m.Status))
	}
	return valid
}

func receiveWithdrawal(ce *core.Endpoint, m wire.Control) bool {
	e := stateOf(ce)
	if forgotten := msg.Withdraw(ce, m.Request, errWithdrawn); forgotten {
		e.sendAck(wire.IDATS, wire.RndvAck{Request: m.Request, Status: wire.StatusCanceled})
		return true
	}
	if m.Kind != wire.Recall {
		return true
	}
	// An index by the peer's request would cost every rendezvous, and a Recall is rare.
	for r := range e.receivers.All() {
		if r.peerRequest == m.Request {
			r.recall()
			break
		}
	}
	return true
}

func (r *receiver) recall() {
	r.withdrawal = errWithdrawn
	r.request.Fail(errWithdrawn)
	if states.Allows(r.state, recalled) {
		states.Move(&r.state, recalled)
	}
	if r.keyed { // the sender may be writing, and will say when it has stopped
		return
	}
	if r.parts.Empty() { // otherwise the part that is being read answers when it ends
		r.endpoint.sendAck(wire.IDATS, wire.RndvAck{Request: r.peerRequest, Status: wire.StatusCanceled})
	}
	r.stop(errWithdrawn)
}

// GiveUp implements [core.Canceler].
func (r *receiver) GiveUp(ctx context.Context) {
	request := r.request                     // r is recycled when that finishes
	request.WaitForGrace(ctx, grace.Message) // a message that has matched is lost unless it arrives
	if request.Active() && r.keyed {
		request.ReclaimByForce(ctx.Err())
		if request.Active() && r.endpoint.core.Err() != nil { // its teardown ends the receive
			return
		}
	}
	if request.Active() {
		r.stop(ctx.Err())
		request.Reclaim(ctx, r)
	}
}

func (r *receiver) free() {
	r.link.Leave()
	r.endpoint.worker.receivers.Put(r.id)
	*r = receiver{}
}
