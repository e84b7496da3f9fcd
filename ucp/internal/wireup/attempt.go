package wireup

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
)

// Attempt is what every handshake keeps about the lanes that did not work out.
type Attempt struct {
	Endpoint *core.Endpoint
	// Plan is nil on the side that answers.
	Plan *Plan
	// lastFailure gives the statuses of an endpoint that finds no path.
	lastFailure error
}

func (a *Attempt) adopt(plan *Plan) {
	a.Plan = plan
	for _, why := range a.Plan.Absent {
		a.Endpoint.NoteAbsent(why)
	}
}

// NoteFailure records why an interface gives no lane. A lack of descriptors fails the side
// that initiates: it may pass, and the endpoint would keep a worse path for good.
func (a *Attempt) NoteFailure(iface *core.Iface, why error) {
	described := iface.Reason(reasons.Failed, why)
	a.lastFailure = why
	a.Endpoint.NoteAbsent(described)
	if a.Plan != nil && errors.Is(why, ucs.ErrExhausted) {
		a.Endpoint.Fail(described)
	}
}

// DropLane is NoteFailure for a lane, which it closes.
func (a *Attempt) DropLane(l *core.Lane, why error) {
	a.NoteFailure(l.Iface, why)
	a.Endpoint.DropLane(l)
}

// FailUnreachable fails the endpoint with the reasons of its paths.
func (a *Attempt) FailUnreachable() {
	e := a.Endpoint
	absent := e.Absent()
	for i, r := range absent {
		// What we lack matters if the peer has it.
		if a.Plan != nil && r.Weight > reasons.Evident && r.Weight < reasons.Mismatch && a.Plan.peerOffers(r.Name) {
			absent[i] = &reasons.Reason{Name: r.Name, Device: r.Device, Err: r.Err, Weight: reasons.Shared}
		}
	}
	err := absent.Explain(ucs.ErrUnreachable, fmt.Sprintf("give both sides a transport and a device in common, with %s and %s",
		settings.Transports.Name(), settings.Devices.Name()))
	e.Fail(cause.Also(err, errors.Join(a.lastFailure, e.Shortage())))
}

// ErrWireupOnly is why a lane that has carried a handshake cannot carry messages.
var ErrWireupOnly = fmt.Errorf("%s allows it only for wireup", settings.Transports.Name())

// DropIfSpare is for a lane that fails while the responder waits for the Ack. The initiator
// closes the lanes that it does not need, and that may overtake its Ack. DropIfSpare
// reports whether the endpoint can do without the lane.
func (a *Attempt) DropIfSpare(l *core.Lane, why error) bool {
	spare := l != a.Endpoint.Messages() && a.Endpoint.OpenLaneSet() != l.Set()
	if spare {
		a.DropLane(l, why)
	}
	return spare
}

// FailWithLane fails the endpoint because of a lane that it cannot do without.
func FailWithLane(l *core.Lane, err error) {
	if !errors.Is(err, ucs.ErrRejected) {
		err = l.PeerFailed(err)
	}
	l.Endpoint().Fail(err)
}
