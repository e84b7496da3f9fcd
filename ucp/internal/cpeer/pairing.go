package cpeer

import (
	"errors"
	"fmt"
	"math"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// pairing is the [core.Handshake] with a C worker by its address. Either side may start it:
//
//	on a channel     Request ->            serial, paired endpoints' addresses
//	                         <- Reply      theirs, under the initiator's lane numbers
//	on a paired lane Ack ->                only if there is one
//
// Before our Request, a [pathSearch] finds the path for it.
//
// Each worker numbers the endpoints that it makes to the other, and those with equal serials
// are a pair. Lane 0 carries our messages: on a channel at first, then on a paired lane.
type pairing struct {
	handshake
	worker *Worker
	stage  pairingStage
	// modeInDoubt is set from our Request until one of C's shows the same error mode. An
	// endpoint that pairs with none has no other mode to meet.
	modeInDoubt bool

	search   *pathSearch // only while searching
	outlet   *outlet
	channels []*channel // that it sends or receives on
	// kept is a paired lane that has outlived the endpoint.
	kept *channel
}

type pairingStage uint8

const (
	fresh pairingStage = iota
	// nameless: C has sent messages and no Request, as it does when it needs no answer.
	nameless
	searching
	awaitReply
	awaitAck
	paired
)

var pairingStages = fsm.New(map[pairingStage][]pairingStage{
	fresh:      {nameless, searching, awaitAck},
	searching:  {awaitReply, awaitAck},
	nameless:   {awaitAck},
	awaitReply: {awaitAck, paired}, // awaitAck if C's Request has crossed ours
	awaitAck:   {paired},
})

type pairingKey struct {
	worker uint64
	serial uint16
}

// unmatched is the serial of an endpoint that pairs with none.
const unmatched = math.MaxUint16

var errNameless = fmt.Errorf("%w: the C peer has not said who it is; have it send with UCP_AM_SEND_FLAG_REPLY, "+
	"or Connect to its address", ucs.ErrUnsupported)

// pairingOf returns nil unless e, which may be nil, has a pairing.
func pairingOf(e *core.Endpoint) *pairing {
	if e == nil {
		return nil
	}
	p, _ := e.Handshake().(*pairing)
	return p
}

func (w *Worker) newPairing() *pairing {
	e := w.core.NewEndpoint(0)
	p := &pairing{worker: w, outlet: newOutlet(e)}
	p.Endpoint = e
	e.SetHandshake(p)
	return p
}

// alive reports whether p is not nil, and its endpoint has not failed.
func (p *pairing) alive() bool { return p != nil && p.Endpoint.Err() == nil }

func (p *pairing) pairAs(key pairingKey) {
	p.Endpoint.Peer().Worker, p.serial = key.worker, key.serial
	if key.serial != unmatched {
		p.worker.pairings[key] = p
	}
}

// sendOn makes the endpoint send on a channel.
func (p *pairing) sendOn(c *channel) {
	p.outlet.use(c)
	c.join(p)
}

// Receive implements [core.Handshake], for a paired lane. C sends as soon as its own side is
// ready, and its Ack may come behind other messages. So any message is as good as the Ack.
func (p *pairing) Receive(_ *core.Lane, id uint8, data []byte) {
	e := p.Endpoint
	if !e.Receiving() {
		if p.kept != nil {
			p.kept.answerLate()
		}
		return
	}
	e.Worker().Later(func() { p.step(&wire.CWireup{Step: wire.Ack}) })
	e.Dispatch(id, data)
}

// step handles a wireup message that names the endpoint, outside any transport.
func (p *pairing) step(m *wire.CWireup) {
	switch {
	case !p.alive():
	case p.stage == awaitReply && (m.Step == wire.Reply || m.Step == wire.ReplyReconfig):
		p.onReply(m)
	case p.stage == awaitAck && m.Step == wire.Ack:
		p.establish()
	}
}

// establish moves the messages to the best paired lane, if there is one, and lets the
// operations go that have waited.
func (p *pairing) establish() {
	e := p.Endpoint
	first := e.Messages()
	if best := quickestBeside(first); best != nil {
		e.ReplaceLane(first, best)
	} else if first.Iface.WireupOnly {
		p.NoteFailure(first.Iface, wireup.ErrWireupOnly)
		p.FailUnreachable()
		return
	}
	pairingStages.Move(&p.stage, paired)
	e.Establish()
}

// LaneFailed implements [core.Handshake].
func (*pairing) LaneFailed(l *core.Lane, err error) { wireup.FailWithLane(l, err) }

// channelAnswered follows the answer to the dial of a channel that the endpoint uses.
func (p *pairing) channelAnswered(c *channel) {
	if pair := p.probedBy(c); pair != nil {
		p.search.prober.Answered(pair)
	}
}

// channelFailed follows the failure of such a channel.
func (p *pairing) channelFailed(c *channel, err error) {
	e := p.Endpoint
	switch pair := p.probedBy(c); {
	case pair != nil:
		p.search.prober.Failed(pair, err)
	case p.alive() && !p.outlet.closed && p.outlet.channel == c:
		e.FailAfterMessages(e.Messages().PeerFailed(err))
	}
}

// Retry implements [core.Handshake].
func (p *pairing) Retry() {
	if p.search != nil {
		p.search.prober.Retry()
	}
}

// Pause implements [core.Pauser].
func (p *pairing) Pause(paused bool) bool {
	able := p.handshake.Pause(paused)
	for _, c := range p.channels {
		able = c.followPause() && able
	}
	return able
}

// Close implements [core.Handshake].
func (p *pairing) Close() {
	p.endSearch(nil)
	p.sayRemoved()
	p.keepLanes()
	key := pairingKey{p.Endpoint.Peer().Worker, p.serial}
	if p.worker.pairings[key] == p {
		delete(p.worker.pairings, key)
	}
	for _, c := range p.channels {
		c.leave(p)
	}
	p.channels = nil
}

// keepLanes turns the paired lanes of an endpoint that we have closed into channels, so that
// they stay as long as those. That is safe only if no operation is left on them.
func (p *pairing) keepLanes() {
	e := p.Endpoint
	if !errors.Is(e.Err(), ucs.ErrClosed) || !e.WiredUp() || !e.Idle() {
		return
	}
	for l := range e.OpenLanes() {
		if l.Iface.Caps.Paired {
			p.kept = &channel{worker: p.worker, iface: l.Iface, conn: l.Detach()}
			p.kept.open()
			p.kept.name(p)
		}
	}
}
