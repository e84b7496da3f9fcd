package rc_test

import (
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// idle lets time pass for side a, which runs only when it is woken. It returns
// the most requests that one wake-up posted.
func (r *rig) idle(d time.Duration) (most int) {
	const step = peerTimeout / 256
	for ; d > 0; d -= step {
		r.clock.Advance(step)
		before := r.a.posts
		for r.a.woken.Swap(false) {
			for r.a.Progress() > 0 || !r.a.Arm() {
				r.fabric.Drain()
			}
		}
		most = max(most, r.a.posts-before)
	}
	return most
}

func TestKilledPeerIsNoticedWhenIdle(t *testing.T) {
	for _, tail := range []bool{false, true} {
		r := newRig(t)
		a, b := r.connect()
		r.idle(peerTimeout)
		if tail {
			a.reaches(b) // unsignalled
			r.fabric.Drain()
		}
		r.b.host.Kill()
		r.idle(peerTimeout / 4)
		r.until("the failure", a.failed, r.a)
		r.ErrorContains(a.failure, "retry exceeded")
	}
}

func TestStoppedPeerIsKept(t *testing.T) {
	r := newRig(t, "UCX_RC_FC_ENABLE=n", "UCX_IB_RX_QUEUE_LEN=16", "UCX_RC_RNR_TIMEOUT=10us")
	quiet, quietPeer := r.connect()
	a, b := r.connect()
	for range 40 {
		r.True(a.sent(nil, 0))
	}
	r.idle(10 * peerTimeout)
	r.until("the messages", func() bool { return len(b.inbox) == 40 || a.failed() })
	r.NoError(a.failure)
	quiet.reaches(quietPeer)
}

func TestProbesAreSpread(t *testing.T) {
	const count = 256
	r := newRig(t)
	for range count {
		r.connect()
	}
	r.idle(peerTimeout / 2)
	r.a.record = true
	r.LessOrEqual(r.idle(peerTimeout), count/8)
	r.InDelta(4*count, len(r.a.requests), count)
	probe := r.a.requests[0]
	r.Equal(verbs.SendRequest{ID: probe.ID, Op: verbs.OpWrite, Flags: verbs.Signaled}, probe)
}
