package ud_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucs"
)

// repairing is a handler that wants its messages back.
type repairing struct{ *conn }

func (repairing) Stalled(bool) {}

func TestUnacknowledgedMessagesAreGivenBack(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	c := &conn{node: r.a}
	ep, err := r.a.iface.Dial(r.b.address, repairing{c})
	r.NoError(err)
	retainer := ep.(recovery.Retainer)
	r.Empty(retainer.Undelivered(), "the connection request is no message")
	r.until("Accept", func() bool { return len(r.b.accepted) > 0 })

	r.NoError(ep.Send(1, nil, []byte("arrives"), 0))
	r.until("the ack", func() bool { return len(retainer.Undelivered()) == 0 })
	r.Equal([]string{"1 arrives"}, r.b.takeAccepted().inbox)

	r.b.stopped = true
	r.NoError(ep.Send(31, []byte("head"), []byte("tail"), 0))
	r.NoError(ep.Send(0, nil, nil, 0))
	want := []recovery.Message{{ID: 31, Data: []byte("headtail")}, {ID: 0, Data: []byte{}}}
	r.Equal(want, retainer.Undelivered())

	r.pass(peerTimeout + peerTimeout/8)
	r.ErrorIs(c.failure, ucs.ErrTimeout)
	r.a.dial(r.b.address) // which takes one of the freed packets
	r.Equal(want, retainer.Undelivered())

	r.NoError(ep.Close())
	r.Empty(retainer.Undelivered())
}
