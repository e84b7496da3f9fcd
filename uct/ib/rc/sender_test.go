package rc_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/uct"
)

func TestBatchTakesOnePost(t *testing.T) {
	r := newRig(t)
	a, _ := r.connect()
	put := a.to(r.b.register(8, readWrite), make([]byte, 8))
	var c result
	for n := range 20 {
		if put.Flags = uct.More; n == 19 {
			put.Flags = 0
		}
		r.Zero(r.a.posts)
		_, err := a.rma().Put(&put, &c)
		r.NoError(err)
	}
	r.Equal(1, r.a.posts)
	r.Equal(1, r.a.signaled)
	r.until("the puts", func() bool {
		polls := r.a.polls
		r.a.Progress()
		r.Equal(polls+1, r.a.polls)
		return c.count == 20
	}, r.b)
	r.NoError(c.err)
}

func TestSelectiveSignalling(t *testing.T) {
	r := newRig(t, "UCX_RC_TX_CQ_MODERATION=16")
	a, b := r.connect()
	for range 160 {
		a.reaches(b)
	}
	r.Equal(160, r.a.posts)
	r.Equal(10, r.a.signaled)
	r.Equal(1+160/16, r.b.refills)
}

// Idle endpoints must not use up the requests or buffers that they share.
func TestUnsignalledTails(t *testing.T) {
	r := newRig(t, "UCX_RC_TX_CQ_LEN=64", "UCX_RC_TX_MAX_BUFS=4")
	for range 100 {
		a, b := r.connect()
		r.until("a buffer", func() bool { return a.sent(make([]byte, 4000), 0) })
		for range 3 {
			a.reaches(b)
		}
	}
}

// An error completes even the unsignalled requests, of all endpoints at once.
func TestCompletionQueueHoldsEverything(t *testing.T) {
	r := newRig(t, "UCX_RC_TX_CQ_LEN=64", "UCX_IB_RX_QUEUE_LEN=16", "UCX_RC_FC_ENABLE=n", "UCX_RC_TIMEOUT=100us")
	var ends, peers []*end
	for range 40 {
		a, b := r.connect()
		ends, peers = append(ends, a), append(peers, b)
	}
	for _, b := range peers {
		r.NoError(b.Close())
	}
	for _, a := range ends {
		for a.sent(nil, 0) {
			runtime.Gosched()
		}
	}
	time.Sleep(50 * time.Millisecond) // so that they pile up
	for _, a := range ends {
		r.until("the failure", func() bool { _ = a.Send(1, nil, nil, 0); return a.failed() })
		r.ErrorContains(a.failure, "retry exceeded")
	}
}

func TestStalledPeersLeaveRoomForOthers(t *testing.T) {
	r := newRig(t, "UCX_RC_FC_ENABLE=n", "UCX_IB_RX_QUEUE_LEN=16", "UCX_RC_RNR_TIMEOUT=20ms")
	big := make([]byte, 4000)
	for range 4 {
		a, _ := r.connect()
		for a.sent(big, 0) || a.sent(nil, 0) {
			r.a.Progress()
		}
	}
	live := r.open(r.b.host)
	a, b := r.a.connect(live)
	r.True(a.sent(big, 0))
	r.until("the message", func() bool { return len(b.inbox) == 1 }, r.a, live)
}

// The clock stands still, so no probe helps.
func TestAnEndpointGetsItsUnsignalledBuffersBack(t *testing.T) {
	r := newRig(t, "UCX_RC_FC_ENABLE=n", "UCX_IB_RX_QUEUE_LEN=16", "UCX_RC_RNR_TIMEOUT=20ms", "UCX_RC_TX_MAX_BUFS=8")
	big, live := make([]byte, 4000), r.open(r.b.host)
	a, b := r.a.connect(live)
	stalled, _ := r.connect()
	for range 2 {
		r.True(a.sent(big, 0))
	}
	r.Zero(r.a.signaled)
	for range 16 {
		r.True(stalled.sent(nil, 0))
	}
	for range 2 {
		r.True(stalled.sent(big, 0))
	}
	r.False(a.sent(big, 0))
	r.until("a buffer", func() bool { return a.sent(big, 0) }, r.a, live)
	r.until("the messages", func() bool { return len(b.inbox) == 3 }, r.a, live)
}
