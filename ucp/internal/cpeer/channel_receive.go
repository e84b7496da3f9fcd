package cpeer

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// Receive implements [uct.Handler].
func (c *channel) Receive(id uint8, data []byte) {
	race.Sync()
	if id == wire.IDWireup {
		data = slices.Clone(data)
		c.worker.core.Later(func() { c.receiveWireup(data) })
		return
	}
	if !c.named {
		if found := c.findSource(id, data); !found {
			return
		}
	}
	e := c.source.Endpoint
	if c.wrongGuess != nil && id == wire.IDTagMore {
		if part, _, _ := wire.ParsePart(id, data); c.worker.messages.AwaitsPartsOf(c.wrongGuess.Endpoint, part.Of) {
			e = c.wrongGuess.Endpoint
			defer c.dropWrongGuess()
		}
	}
	if e.Receiving() {
		e.Dispatch(id, data)
	} else {
		c.answerLate()
	}
}

// findSource finds the endpoint for a message on an unnamed channel, and reports whether
// there is one.
func (c *channel) findSource(id uint8, data []byte) bool {
	w := c.worker
	e, named := w.core.Addressee(id, data)
	if !named {
		if !c.source.alive() && !w.core.Closing() {
			c.source = w.newNameless(c)
		}
		return c.source != nil
	}
	p := pairingOf(e)
	if p == nil || !e.Receiving() {
		return false
	}
	c.name(p)
	return true
}

// name settles whose messages come on the channel, unless that is known.
func (c *channel) name(p *pairing) {
	if c.named || c.conn == nil {
		return
	}
	if c.source != p {
		c.wrongGuess = c.source
	}
	c.source, c.named = p, true
	c.uncount()
	c.join(p)
	c.dropWrongGuess()
	c.worker.core.Later(func() { c.followPause() })
}

// dropWrongGuess forgets the earlier source once it has all of its messages. If it was
// made only for them, it leaves them to the true source, and ends.
func (c *channel) dropWrongGuess() {
	p := c.wrongGuess
	if p == nil || c.worker.messages.AwaitsParts(p.Endpoint) {
		return
	}
	c.wrongGuess = nil
	if p.stage != nameless {
		return
	}
	if p.alive() && c.source.alive() {
		c.worker.messages.Inherit(c.source.Endpoint, p.Endpoint)
	}
	p.Endpoint.Fail(fmt.Errorf("%w: %w", ucs.ErrClosed, errNameless))
}

// receiveWireup handles a wireup message, outside any transport.
func (c *channel) receiveWireup(data []byte) {
	w := c.worker
	m, err := wire.ParseCWireup(data)
	if err != nil {
		if c.named { // it may send on another channel, and so outlive this one
			c.source.Endpoint.Violation("a bad wireup message")
		}
		c.fail(fmt.Errorf("%w: the peer sent a bad wireup message", ucs.ErrPeerFailed))
		return
	}
	switch p := pairingOf(w.core.Endpoint(m.To)); {
	case m.Step == wire.Request && m.To == 0:
		if c.conn != nil && !c.named && m.From != 0 && !w.core.Closing() {
			w.onRequest(c, m)
		}
	case !p.alive():
		if m.Step == wire.Check && m.From != 0 {
			c.sayRemoved(m.To, m.From)
		}
	case c.named && c.source.Endpoint.Peer().Worker != p.Endpoint.Peer().Worker: // it names another peer's endpoint
	case m.Step == wire.Removed: // which C may send on a channel of its own
		p.Endpoint.FailAfterMessages(errRemoved)
	default:
		c.name(p)
		p.step(m)
	}
}

// Place implements [bulk.Placer].
func (c *channel) Place(id uint8, head []byte, length int) (skip int, buf []byte) {
	if !c.named {
		return 0, nil
	}
	return c.source.Endpoint.Messages().Place(id, head, length)
}

// Release implements [bulk.Placer].
func (c *channel) Release() { c.source.Endpoint.Messages().Release() }

// Placed implements [bulk.Placer].
func (c *channel) Placed(id uint8, head []byte, length int, whole bool) {
	if c.named {
		c.source.Endpoint.Messages().Placed(id, head, length, whole)
	}
}
