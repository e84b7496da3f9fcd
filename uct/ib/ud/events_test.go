package ud_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// eventTap lets a test raise events on a node's device.
type eventTap struct {
	*ibmock.Host
	node *node
}

func (t eventTap) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	t.node.raise = onEvent
	return t.Host.Open(name, onEvent)
}

func TestQueueEvents(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, _ := r.connectNodes(r.a, r.b)
	qp := binary.LittleEndian.Uint32(append(r.a.iface.Address().Interface, 0))
	for resets, event := range []verbs.Event{
		{Type: verbs.EventQPFatal, QP: qp + 1}, {Type: verbs.EventQPFatal, QP: qp}, {Type: verbs.EventCQError},
	} {
		r.a.raise(event)
		r.pass(time.Second)
		r.EqualValues(resets, r.a.count("qp_resets"))
		r.roundTrip(a)
	}
}
