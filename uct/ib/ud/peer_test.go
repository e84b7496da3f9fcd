package ud_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/ud"
)

// stall makes the node's new address handles wait for release, or for the test's end.
func (n *node) stall() *neighbour {
	lookup := &neighbour{answered: make(chan struct{})}
	n.stuck = 1
	n.spy.resolve.Store(lookup)
	n.t.Cleanup(func() {
		select {
		case <-lookup.answered:
		default:
			close(lookup.answered)
		}
	})
	return lookup
}

func (n *node) release(err error) {
	lookup := n.spy.resolve.Load()
	lookup.err = err
	close(lookup.answered)
	n.stuck = 0
	n.settle()
}

func TestAMissedAnswerOfANeighbourIsAskedForAgain(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	r.a.stall().missedOnce = true
	r.a.stuck = 0
	c := r.a.dial(r.b.address)
	r.settle()
	r.True(c.trySend(nil, 0))
}

func TestSlowAddressHandle(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	old, _ := r.connectNodes(r.a, r.b)
	r.a.stall()
	r.addNode().dial(r.a.address)
	r.pass(time.Second)
	r.Equal(1, ud.Resolving(r.a.iface), "repeated requests share one")
	r.roundTrip(old)

	r.a.release(syscall.ETIMEDOUT)
	r.pass(time.Second / 2)
	r.Zero(ud.Resolving(r.a.iface), "the failure is remembered")
	r.Greater(r.a.count("rx_refused"), uint64(1))

	r.a.stall()
	r.pass(2 * time.Second)
	r.a.release(nil)
	r.Len(r.a.accepted, 1)
}

func TestDialUnresolvedPeer(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	r.a.stall()
	c, closed := r.a.dial(r.b.address), r.a.dial(r.b.address)
	r.settle()
	r.False(c.trySend(nil, 0))
	r.NoError(closed.ep.Close())
	r.a.release(syscall.ETIMEDOUT)
	r.NoError(closed.failure)
	_, again := r.a.iface.Dial(r.b.address, c)
	for _, err := range []error{c.failure, again} {
		r.ErrorIs(err, ucs.ErrUnreachable)
		r.ErrorIs(err, syscall.ETIMEDOUT)
	}

	// This one is left to the interface's Close.
	r.clock.Advance(peerTimeout)
	r.a.stall()
	r.a.dial(r.b.address)
}

func TestErrorAfterAWholeBatch(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	r.a.spy.bellErr = syscall.EIO
	r.True(a.trySend(nil, 0))
	r.a.spy.bellErr = nil
	r.pass(time.Second)
	r.Len(b.inbox, 1)
	r.EqualValues(1, r.a.count("qp_resets"))
	r.roundTrip(a)
}

func TestSenderLID(t *testing.T) {
	r := newRig(t, ibmock.InfiniBandHost())
	w, twin := r.newRaw(r.b, r.a), r.newRaw(r.addNode(), r.a)
	conn := w.connect()
	r.a.spy.sourceQP = w.qp.Number() // QP numbers repeat across hosts
	r.Empty(twin.send(r.a.address.Device, w.bytes("ID09 0200 0100 aa")))
	r.Empty(conn.inbox)
	r.EqualValues(1, r.a.count("rx_stale"))
	twin.send(r.a.address.Device, w.bytes(request))
	r.EqualValues(1, r.a.count("rx_refused"))
	w.send(r.a.address.Device, w.bytes("ID09 0200 0100 aa"))
	r.Len(conn.inbox, 1)
}
