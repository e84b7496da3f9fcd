package rc

// A message starts with one byte: its id, and these bits of UCX's rc_ep.h.
const (
	idMask      = 0x1f
	softRequest = 0x20 // grant with your next message
	hardRequest = 0x40 // grant now
	grant       = 0x80
	// pureGrant is a whole message, which needs no credit.
	pureGrant = softRequest | hardRequest | grant
)

// credits is an endpoint's flow control. A grant refills the window.
type credits struct {
	window     int32 // 0 if we send without credit; the peer may still want ours
	left       int32
	soft, hard int32 // what is left when we ask
	piggyback  uint8 // for our next message
}

func newCredits(t *tuning, peerReceives int) credits {
	window := t.window
	if peerReceives > 0 {
		// Two grants can be under way at once, which lets 2¼ windows go unread, and
		// an eighth of the buffers may wait to be posted. If they ran out, puts and
		// gets would wait behind the message that found none.
		window = min(window, max(peerReceives*3/8, 1))
	}
	part := func(f float64) int32 { return max(int32(float64(window)*f), 1) }
	return credits{window: int32(window), left: int32(window), soft: part(t.soft), hard: part(t.hard)}
}

func (c *credits) exhausted() bool { return c.left == 0 && c.window != 0 }

// spend returns the bits of the next message.
func (c *credits) spend() uint8 {
	bits := c.piggyback
	c.piggyback = 0
	if c.window == 0 {
		return bits
	}
	switch c.left {
	case c.hard:
		bits |= hardRequest
	case c.soft:
		bits |= softRequest
	}
	c.left--
	return bits
}

// receive takes a message's first byte, and reports whether a pure grant is due.
func (c *credits) receive(first uint8) bool {
	if first&grant != 0 {
		c.left = c.window
	}
	switch {
	case first&pureGrant == pureGrant:
	case first&softRequest != 0:
		c.piggyback = grant
	case first&hardRequest != 0:
		return true
	}
	return false
}
