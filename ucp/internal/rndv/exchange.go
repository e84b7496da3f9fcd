package rndv

import (
	"math"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

// exchange is what the two sides of a rendezvous have in common.
type exchange struct {
	id       uint64 // by which the peer names it
	request  *core.Request
	endpoint *endpoint
	side     side
	state    state

	length, remaining int
	// keyed is set once the peer has been given a key to the buffer.
	keyed bool
	// refusing is set once a sender has said, or is to say, that the rest will not come.
	refusing bool
	// withdrawal is why the sender has given the message up, if it has.
	withdrawal error
	parts      list.List[*part]
}

// side is a [sender] or a [receiver].
type side interface {
	// partEnded moves on after a part, which has failed unless err is nil. It may end the exchange.
	partEnded(s span, err error)
	// free recycles the side.
	free()
}

type state uint8

const (
	// ended is the state of an exchange that is not in use.
	ended state = iota
	// moving: some of the payload has yet to move.
	moving
	// withdrawn: the sender has asked the receiver to forget the message, unless it has matched.
	withdrawn
	// recalled: the sender has asked the receiver to stop, even if the message has matched.
	recalled
	// draining: nothing more is expected of the peer, and the last parts are ending.
	draining
	// revoking: the key that was made for this send is being revoked.
	revoking
)

var states = fsm.New(map[state][]state{
	ended:     {moving},
	moving:    {withdrawn, recalled, draining},
	withdrawn: {recalled, draining},
	recalled:  {draining},
	draining:  {revoking, ended},
	revoking:  {ended},
})

func (x *exchange) begin(e *endpoint, s side, r *core.Request, length int) {
	states.Move(&x.state, moving)
	x.endpoint, x.side, x.request, x.length, x.remaining = e, s, r, length, length
	e.core.Watch()
}

// live reports whether the peer's messages about the exchange still count.
func (x *exchange) live() bool { return states.Allows(x.state, draining) }

// wanted reports whether the payload is still of use, so that a part which has failed should
// be tried in another way.
func (x *exchange) wanted() bool { return x.request.Err() == nil }

// moved counts bytes that need no more work. It may end the exchange.
func (x *exchange) moved(n int) {
	x.remaining -= n
	if x.remaining <= 0 && x.live() {
		states.Move(&x.state, draining)
	}
	x.endIfDrained()
}

// stop fails the request and gives up the parts. The exchange ends with the last of them.
func (x *exchange) stop(err error) {
	if x.state == revoking { // its result is settled
		return
	}
	x.request.Fail(err)
	if x.live() {
		states.Move(&x.state, draining)
	}
	if x.parts.Empty() {
		x.endIfDrained()
		return
	}
	for _, p := range x.parts.Snapshot() {
		p.abandon(err)
	}
}

// stopIfEndpointFailed comes first in partEnded, and reports whether that has nothing left to do.
func (x *exchange) stopIfEndpointFailed(partErr error) bool {
	err := x.endpoint.core.Err()
	if partErr == nil || err == nil {
		return false
	}
	x.request.Fail(err)
	x.moved(x.remaining)
	return true
}

func (x *exchange) endIfDrained() {
	if x.state != draining || !x.parts.Empty() {
		return
	}
	if exposure := x.request.Lease.TakeExposure(); exposure != nil {
		states.Move(&x.state, revoking)
		x.request.Offload(&revocation{exposure, x})
		return
	}
	x.end()
}

func (x *exchange) end() {
	states.Move(&x.state, ended)
	e, request := x.endpoint, x.request
	x.side.free()
	request.Complete(nil)
	if !e.busy() {
		e.core.BecameIdle()
	}
}

// Lent implements [core.Lender].
func (x *exchange) Lent() (since uint64, lent bool) {
	since = math.MaxUint64
	for p := range x.parts.All() {
		if p.transfer == nil {
			continue
		}
		if epoch, held := p.transfer.Lent(); held {
			since, lent = min(since, epoch), true
		}
	}
	return since, lent
}
