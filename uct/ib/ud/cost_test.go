package ud_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct"
)

func TestOneCallForABatch(t *testing.T) {
	r := newRig(t, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	before := struct{ posts, polls int }{r.a.spy.posts, r.a.spy.polls}
	for range 9 {
		r.True(a.trySend(nil, uct.More))
	}
	r.True(a.trySend(nil, 0))
	r.a.iface.Progress()
	r.Equal(before.posts+1, r.a.spy.posts)
	r.Equal(before.polls+1, r.a.spy.polls)
	r.settle()
	r.Len(b.inbox, 10)
}

// pingPong returns a round of messages of one size, with a flush.
func pingPong(tb testing.TB, size int) func() {
	tb.Helper()
	r := newRig(tb, ibmock.RoCEHost())
	a, b := r.connectNodes(r.a, r.b)
	data, received := make([]byte, min(size, a.ep.MaxMessage())), 0
	a.consume = func([]byte) { received++ }
	b.consume = a.consume
	return func() {
		received, a.flushed = 0, 0
		a.trySend(data, 0)
		_, err := a.ep.Flush(a)
		r.settle()
		b.trySend(data, 0)
		r.settle()
		if err != nil || received != 2 || a.flushed != 1 {
			tb.Fatalf("%d messages and %d flushes: %v", received, a.flushed, err)
		}
	}
}

func TestNoAllocation(t *testing.T) {
	for _, size := range []int{8, 4096} {
		round := pingPong(t, size)
		many := func() {
			for range 100 {
				round()
			}
		}
		many()
		if n := testing.AllocsPerRun(10, many); n != 0 {
			t.Errorf("100 rounds of %d bytes allocate %v times", size, n)
		}
	}
}

func BenchmarkPingPongOnMock(b *testing.B) {
	round := pingPong(b, 8)
	for b.Loop() {
		round()
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestIdleEndpoints(t *testing.T) {
	const count = 10000
	r := newRig(t, ibmock.RoCEHost())
	handler, data := &conn{consume: func([]byte) {}}, make([]byte, 1000)
	endpoints, before := make([]uct.Endpoint, count), liveHeap()
	for n := range endpoints {
		var err error
		endpoints[n], err = r.a.iface.Dial(r.b.address, handler)
		r.NoError(err)
	}
	r.until("all connections", func() bool { return len(r.b.accepted) == count })
	for _, ep := range endpoints {
		r.NoError(ep.Send(0, nil, data, 0))
	}
	r.until("all messages", func() bool {
		for _, c := range r.b.accepted {
			if len(c.inbox) == 0 {
				return false
			}
		}
		return true
	})
	r.pass(2 * time.Second)
	for _, c := range r.b.accepted {
		c.inbox = nil
	}
	each := (liveHeap() - before) / (2 * count)
	t.Logf("%d bytes an endpoint, with spare packets and the test's handlers; %d resends", each, r.a.count("tx_resends"))
	r.Less(each, 500)

	sent := r.a.count("tx_packets") + r.b.count("tx_packets")
	r.pass(2 * peerTimeout)
	r.Equal(sent, r.a.count("tx_packets")+r.b.count("tx_packets"))
	r.Zero(r.clock.running())
	r.NoError(handler.failure)
	runtime.KeepAlive(endpoints)
}
