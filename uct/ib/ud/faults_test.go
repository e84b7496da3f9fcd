package ud_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// stream sends numbered messages of sizes that vary, and checks them at the peer.
type stream struct {
	*conn
	sent, received int
}

func numbered(number int) []byte {
	data := make([]byte, 4+number*37%300)
	data[len(data)-1] = byte(number)
	binary.LittleEndian.PutUint32(data, uint32(number))
	return data
}

func newStream(c *conn) *stream {
	s := &stream{conn: c}
	c.peer.consume = func(data []byte) {
		if string(data) != string(numbered(s.received)) {
			c.node.t.Fatalf("message %d is %x", s.received, data)
		}
		s.received++
	}
	return s
}

// transfer takes each stream to a total of messages, in random steps.
func (r *rig) transfer(random *rand.Rand, total int, streams ...*stream) {
	for done := 0; done < len(streams); {
		done = 0
		before := r.a.count("rx_packets") + r.b.count("rx_packets")
		for _, s := range streams {
			for n := random.IntN(80); n > 0 && s.sent < total && s.trySend(numbered(s.sent), uct.Flags(random.IntN(2))); n-- {
				s.sent++
			}
			r.NoError(s.failure)
			if s.received == total {
				done++
			}
		}
		if r.settle(); before == r.a.count("rx_packets")+r.b.count("rx_packets") {
			r.pass(1)
		}
	}
}

func TestExactlyOnceInOrder(t *testing.T) {
	faults := ibmock.Faults{Loss: 0.2, Duplicate: 0.2, Reorder: 0.2}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newSeededRig(t, seed, ibmock.RoCEHost()), rand.New(rand.NewPCG(seed, 0))
			r.fabric.SetFaults(faults)
			var streams []*stream
			for _, ends := range [][2]*node{{r.a, r.b}, {r.b, r.a}, {r.a, r.b}} {
				a, b := r.connectNodes(ends[0], ends[1])
				streams = append(streams, newStream(a), newStream(b))
			}
			r.transfer(random, 200, streams...)
			total := 200
			if seed == 0 { // across the wrap of both directions' PSNs
				r.fabric.SetFaults(ibmock.Faults{})
				r.transfer(random, 1<<16-300, streams[:2]...)
				r.fabric.SetFaults(faults)
				total = 1<<16 + 300
				r.transfer(random, total, streams[:2]...)
			}
			r.pass(peerTimeout + time.Second)
			r.Equal(total, streams[0].received)
			r.Empty(append(r.a.accepted, r.b.accepted...), "a duplicate request made a connection")
			r.Zero(r.clock.running())
			for _, name := range []string{"tx_resends", "rx_duplicates", "rx_out_of_order"} {
				r.NotZero(r.a.count(name), name)
			}
			for _, s := range streams {
				r.NoError(s.failure)
			}
		})
	}
}

func TestCrossingRequestsStayApart(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.a.dial(r.b.address), r.b.dial(r.a.address)
	r.settle()
	a.peer, b.peer = r.b.takeAccepted(), r.a.takeAccepted()
	a.peer.peer, b.peer.peer = a, b
	r.roundTrip(a)
	r.Empty(append(b.inbox, b.peer.inbox...))
	r.roundTrip(b)

	self, _ := r.connectNodes(r.a, r.a)
	r.roundTrip(self)
}

func TestBlockedSL(t *testing.T) {
	r := newRig(t, ibmock.InfiniBandHost(), "UCX_IB_SL=9")
	sender, _ := r.connectNodes(r.a, r.b)
	idle, _ := r.connectNodes(r.a, r.b)
	r.pass(time.Second)
	r.NoError(r.b.host.BlockSLs(9))
	dialer := r.a.dial(r.b.address)
	sender.fill()
	r.pass(peerTimeout - 10*time.Millisecond)
	r.NoError(dialer.failure)
	r.NoError(sender.failure)
	r.pass(20 * time.Millisecond)
	for _, c := range []*conn{dialer, sender} {
		r.ErrorIs(c.failure, ucs.ErrPeerFailed)
		r.ErrorIs(c.failure, ucs.ErrTimeout)
		r.Regexp(fmt.Sprintf("mlx5_0:1, SL 9, GID %v to %v, .*QP 0x", r.a.view.Port.State().GID.GID, r.b.view.Port.State().GID.GID), c.failure)
		r.Equal(c.failure, c.ep.Send(0, nil, nil, 0))
	}
	r.NoError(r.b.host.BlockSLs())
	r.roundTrip(idle)
}

func TestSlowIsNotDead(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	sent := 0
	for range 3 {
		r.b.stopped = true
		sent += a.fill()
		r.pass(peerTimeout * 3 / 4)
		r.b.stopped = false
		r.settle()
	}
	r.True(a.trySend(nil, 0))
	r.b.stopped = true
	for range 2 { // now we are the one that does not run
		r.clock.Advance(10 * peerTimeout)
		r.settle()
	}
	r.b.stopped = false
	r.pass(time.Second)
	r.NoError(a.failure)
	r.Len(b.inbox, sent+1)
}

func TestDeadPeerStarvesNobody(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost(), "UCX_UD_TX_MAX_BUFS=32")
	dead, held := r.addNode(), 0
	var doomed []*conn
	for range 20 {
		c, _ := r.connectNodes(r.a, dead)
		doomed = append(doomed, c)
	}
	dead.host.Kill()
	for _, c := range doomed {
		held += c.fill()
	}
	r.LessOrEqual(held, 32+4*len(doomed))
	start := r.clock.Now()
	a, b := r.connectNodes(r.a, r.b)
	for range 100 {
		r.Equal(4, a.fill())
		r.settle()
	}
	r.Len(b.inbox, 400)
	r.Equal(start, r.clock.Now(), "the live connection waited for a timer")

	r.pass(peerTimeout + time.Second)
	r.ErrorIs(doomed[0].failure, ucs.ErrTimeout)
	r.Equal(16, a.fill(), "half of the budget, which is free again")
}

func TestSendErrorSparesTheOthers(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	w := r.newRaw(r.b, r.a)
	bad := w.connect()
	good, _ := r.connectNodes(r.a, r.b)
	r.a.spy.spoil = w.qp.Number()
	r.True(bad.trySend(nil, 0))
	for start := r.clock.Now(); bad.failure == nil; r.pass(50 * time.Millisecond) {
		r.roundTrip(good)
		r.Less(r.clock.Now().Sub(start), 2*peerTimeout)
	}
	r.ErrorContains(bad.failure, "local protection error")
	r.InDelta(20, r.a.count("qp_resets"), 15)
	r.Equal(r.a.address, r.a.iface.Address())
}

func TestBrokenCompletionQueue(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, _ := r.connectNodes(r.a, r.b)
	r.a.spy.pollErr = syscall.EIO
	r.settle()
	r.ErrorIs(a.failure, syscall.EIO)
	_, err := r.a.iface.Dial(r.b.address, a)
	r.ErrorIs(err, ucs.ErrUnreachable)
}
