package rc_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/uct"
)

// The adapter never resends by itself here, so only a later packet can make it.
func TestLostLastPacketIsResent(t *testing.T) {
	for name, start := range map[string]func(a, b *end) (arrived func() bool){
		"an unsignalled message": func(a, b *end) func() bool {
			a.side.rig.True(a.sent([]byte("late"), 0))
			return func() bool { return len(b.inbox) == 1 }
		},
		"a get": func(a, b *end) func() bool {
			var done result
			_, err := a.rma().Get(new(a.to(b.side.register(8, uct.RemoteRead), make([]byte, 8))), &done)
			a.side.rig.NoError(err)
			return func() bool { return done.count == 1 && done.err == nil }
		},
	} {
		t.Log(name)
		r := newRig(t, "UCX_RC_TIMEOUT=inf")
		var down atomic.Bool
		r.fabric.DropIf(func(ibmock.Packet) bool { return down.Load() })
		a, b := r.connect()
		down.Store(true)
		arrived := start(a, b)
		r.idle(300 * time.Millisecond)
		r.fabric.Drain()
		down.Store(false)
		r.b.Progress()
		r.False(arrived())
		r.idle(300 * time.Millisecond)
		r.until(name, arrived)
	}
}

func TestProbesOfAStalledEndpointAreFew(t *testing.T) {
	r := newRig(t, "UCX_RC_TIMEOUT=inf")
	a, _ := r.connect()
	r.fabric.DropIf(func(ibmock.Packet) bool { return true })
	r.True(a.sent(nil, 0))
	r.a.record = true
	r.idle(time.Minute)
	r.InDelta(7, len(r.a.requests), 1)
}
