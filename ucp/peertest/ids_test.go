package peertest_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

var intrusion = []byte("intruder")

// namingRequest returns a message of the given type that names a request, or a
// message that is arriving in parts.
func namingRequest(id uint8, request name) message {
	m := message{id: id}
	switch id {
	case wire.IDAtomicReply:
		m.data = wire.AtomicReply{Request: request.id, Old: 1, Size: 8}.Append(nil)
	case wire.IDRTR:
		m.data = (&wire.RTR{Sender: request.id, Receiver: 1, Length: 8}).Append(nil)
	case wire.IDATS, wire.IDATP:
		m.data = wire.RndvAck{Request: request.id, Length: wire.Everything}.Append(nil)
	default:
		m.data = append(wire.Part{Of: request.id, Offset: uint64(request.offset)}.Append(nil), intrusion...)
	}
	return m
}

// namingRequestsOf returns a message of every kind for each pending request of a load.
func namingRequestsOf(l *load) (all []message) {
	for _, kind := range []struct{ id, names uint8 }{
		{wire.IDGetReply, wire.IDGetReply},
		{wire.IDAtomicReply, wire.IDAtomicReply},
		{wire.IDData, wire.IDData},
		{wire.IDATP, wire.IDData},
		{wire.IDRTR, wire.IDRTR},
		{wire.IDATS, wire.IDRTR},
		{wire.IDTagMore, wire.IDTagMore},
	} {
		require.NotEmpty(l.t, l.names[kind.names])
		for _, request := range l.names[kind.names] {
			all = append(all, namingRequest(kind.id, request))
		}
	}
	if l.c != nil {
		return all
	}
	control := func(kind wire.Kind, names uint8) {
		for _, request := range l.names[names] {
			all = append(all, message{id: wire.IDControl, data: (&wire.Control{Kind: kind, Request: request.id}).Append(nil)})
		}
	}
	control(wire.Refuse, wire.IDGetReply)
	control(wire.Unsupported, wire.IDAtomicReply)
	control(wire.Withdraw, wire.IDRTS)
	control(wire.Recall, wire.IDRTS)
	return all
}

// namingEndpointOf returns a message of every kind that names the endpoint of a load.
// Those that access memory name the given address.
func namingEndpointOf(l *load, address uint64) []message {
	const tag, request = 2, 1 // no receive has an even tag
	ep, part := l.epID, l.names[wire.IDTagMore][0]
	offer := wire.RTS{Envelope: wire.Envelope{Tag: tag, Length: 8}, Endpoint: ep, Request: request}
	add := wire.Atomic{Address: address, Endpoint: ep, Request: request, Size: 8, Op: uct.AtomicAdd}
	all := []message{
		{id: wire.IDStream, data: append(wire.AppendStream(nil, ep), intrusion...)},
		{id: wire.IDCompletion, data: wire.Completion{Endpoint: ep}.Append(nil)},
		{id: wire.IDPut, data: append(wire.Put{Address: address, Endpoint: ep}.Append(nil), intrusion...)},
		{id: wire.IDGet, data: wire.Get{Address: address, Length: 8, Endpoint: ep, Request: request}.Append(nil)},
		{id: wire.IDAtomic, data: add.Append(nil)},
		{id: wire.IDRTS, data: offer.Append(nil)},
		{id: wire.IDTagSync, data: words(tag, ep, request)},
		{id: wire.IDActiveMore, data: slices.Concat(words(uint64(part.offset)), intrusion, words(part.id, ep))},
		{id: wire.IDControl, data: (&wire.Control{Kind: wire.Join, Endpoint: ep}).Append(nil)},
	}
	for _, step := range []wire.Step{wire.Request, wire.Reply, wire.Ack, wire.Check, wire.Removed} {
		m := wire.Wireup{Step: step, From: request, To: ep} // which starts with all of C's
		all = append(all, message{id: wire.IDWireup, data: m.Append(nil)})
	}
	return all
}

// sendOnFreshConnection sends messages with no wireup, and returns once the worker has
// handled them or dropped the connection.
func (c *cPeer) sendOnFreshConnection(messages ...message) {
	c.out = c.dial()
	for _, m := range messages {
		_ = c.out.sendWithin(patience, m.id, m.data) // it may have been dropped
	}
	_ = c.out.sendWithin(patience, wire.IDControl, nil) // which C never sends, so it ends the connection
	await(c.t, c.out.ended, "the worker to drop the connection")
}

func TestAGetReplyThatNamesAFreeSlot(t *testing.T) {
	r := newRig(t, cOverTCP)
	bystander, intruder := newLoad(r.newC().initiate(0).peer), r.newC()
	bystander.importMemory()
	bystander.finish(bystander.get())
	requireUntouched := bystander.freeze()

	used := bystander.live[0]
	for _, id := range append(nextIDs(used), used, 2<<26) {
		intruder.sendOnFreshConnection(namingRequest(wire.IDGetReply, name{id: id}))
		requireUntouched()
	}
	bystander.startAll().finishAll()
}

// C may answer on a connection that has said nothing else, so there a true id is the
// only proof of who speaks, and must be hard to guess.
func TestACPeerCannotGuessAnothersRequestIDs(t *testing.T) {
	r := newRig(t, cOverTCP)
	bystander := newLoad(r.newC().initiate(0).peer).startAll()
	requireUntouched := bystander.freeze()

	// The intruder counts from zero, and from the ids that it was given itself.
	intruder := newLoad(r.newC().initiate(0).peer).startAll()
	intruder.abandon()
	for _, base := range []uint64{0, intruder.live[0], slices.Max(intruder.live)} {
		for generation := range byte(4) {
			var guesses []message
			for slot := range byte(32) {
				guess := name{id: base ^ guessedID(generation, slot)}
				guesses = append(guesses, namingRequest(wire.IDGetReply, guess), namingRequest(wire.IDData, guess))
			}
			intruder.c.sendOnFreshConnection(guesses...)
			requireUntouched()
		}
	}
	bystander.finishAll()
}

func TestAnotherPeersTrueIDsNameNothing(t *testing.T) {
	onPaths(t, paths, func(t *testing.T, p *path) {
		r := newRig(t, p.network)
		bystander := newLoad(p.complete[0](r)).startAll()
		requireUntouched := bystander.freeze()
		address := r.Register(r.buffer(8), readWrite).ExportC().Address
		intruder := p.complete[1](r)
		for _, m := range slices.Concat(namingRequestsOf(bystander), namingEndpointOf(bystander, address)) {
			t.Logf("type %d: %x", m.id, m.data)
			intruder.send(m.id, m.data)
			if !intruder.ping(patience) {
				require.Error(t, intruder.ep.Err(), "the worker neither reads the peer nor drops it")
				intruder.disconnect()
				intruder = p.complete[1](r)
			}
			requireUntouched()
		}
		intruder.disconnect()
		bystander.finishAll()
	})
}
