package rc_test

import (
	"encoding/binary"
	"fmt"
	"syscall"
	"testing"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5"
)

// TestWithoutSRQ runs on devices that have none, and repeats the tests that depend on receive queues.
func TestWithoutSRQ(t *testing.T) {
	for name, run := range map[string]func(*testing.T){
		"Conformance":                    func(t *testing.T) { checkConformance(t, ibmock.RoCEHost(), ibmock.Faults{Loss: 0.1}) },
		"Close":                          TestClose,
		"SlowConnect":                    TestSlowConnect,
		"CloseWhileConnecting":           TestCloseWhileConnecting,
		"UnresolvedPeer":                 TestUnresolvedPeer,
		"AccessErrorGoesToItsOperation":  TestAccessErrorGoesToItsOperation,
		"BlockedSL":                      TestBlockedSL,
		"BrokenCompletionQueue":          TestBrokenCompletionQueue,
		"KilledPeerIsNoticedWhenIdle":    TestKilledPeerIsNoticedWhenIdle,
		"MessagesDoNotHoldUpRMA":         TestMessagesDoNotHoldUpRMA,
		"OperationsAllocateNothing":      TestOperationsAllocateNothing,
		"CompletionQueueHoldsEverything": TestCompletionQueueHoldsEverything,
		"EndpointsRunOut":                endpointsRunOut,
		"LaterEndpointsGetLess":          laterEndpointsGetLess,
		"RefusedBuffersEndOneEndpoint":   refusedBuffersEndOneEndpoint,
	} {
		t.Run(name, run)
	}
}

// receives returns how many buffers the endpoint tells its peer of.
func (e *end) receives() int { return int(binary.LittleEndian.Uint16(e.Address()[13:])) }

// Whichever limit is met first, closing an endpoint makes room for another. Breaking all QPs
// completes every buffer at once, which the completion queue must hold.
func endpointsRunOut(t *testing.T) {
	fewEntries, littleMemory := ibmock.RoCEHost(), ibmock.RoCEHost()
	fewEntries.Devices[0].Limits.MaxCQE, littleMemory.LockedMemory = 255, 4<<20
	for _, d := range []ibmock.Description{fewEntries, littleMemory} {
		r := newRigOn(t, d)
		var ends []*end
		for {
			extra, err := r.a.NewEndpoint(&end{})
			if err != nil {
				r.ErrorIs(err, ucs.ErrLimit)
				break
			}
			r.NoError(extra.Close())
			a, _ := r.connect()
			ends = append(ends, a)
		}
		r.GreaterOrEqual(len(ends), 7)
		r.b.host.Kill()
		for _, e := range ends {
			r.True(e.sent(nil, 0))
		}
		r.fabric.Drain()
		for _, e := range ends {
			r.until("the failure", e.failed, r.a)
			r.ErrorContains(e.failure, "retry exceeded")
		}
		r.NoError(ends[0].Close())
		r.a.newEnd()
	}
}

func laterEndpointsGetLess(t *testing.T) {
	r := newRig(t, "UCX_IB_RX_QUEUE_LEN=128")
	var lengths []int
	for range 6 {
		lengths = append(lengths, r.a.newEnd().receives())
	}
	r.Equal([]int{32, 25, 21, 18, 16, 16}, lengths)
}

func refusedBuffersEndOneEndpoint(t *testing.T) {
	r := newRig(t)
	other, otherPeer := r.connect()
	a, b := r.connect()
	r.b.receiveError = syscall.EIO
	for range b.receives() / 8 {
		r.True(a.sent(nil, 0))
	}
	r.until("the failure", b.failed)
	r.ErrorIs(b.failure, syscall.EIO)
	r.ErrorIs(r.b.newEnd().Connect(r.a.Address(), a.Address()), syscall.EIO)
	r.b.receiveError = nil
	for range 40 {
		other.reaches(otherPeer)
	}
}

func TestRingsNeedAnSRQ(t *testing.T) {
	r := newRig(t)
	env := r.env()
	env.Config = loadFor(t, mlx5.RC(), "UCX_RC_USE_SRQ=n")
	_, dropped := ib.New(ib.Options{Provider: r.a.host}, mlx5.RC()).Open(env)
	r.Len(dropped, 1)
	r.ErrorContains(dropped[0].Reason, "needs a shared receive queue")
}

// The second peer has UCX's plain address of ours, and so a window that our buffers cannot hold.
func TestOwnQueuesMeetAnSRQ(t *testing.T) {
	r := newRig(t)
	own := r.open(r.b.host, "UCX_RC_USE_SRQ=n", "UCX_RC_RX_QUEUE_LEN=16")
	for _, plain := range []bool{false, true} {
		a, b := r.a.newEnd(), own.newEnd()
		r.Equal([]int{128, 16}, []int{a.receives(), b.receives()})
		address := b.Address()
		if plain {
			address = append([]byte{0}, address[1:4]...)
		}
		r.NoError(a.Connect(own.Address(), address))
		r.NoError(b.Connect(r.a.Address(), a.Address()))
		var want []string
		for n := range 600 {
			want = append(want, fmt.Sprintf("%0*d", n*13, n))
			for _, from := range []*end{a, b} {
				r.until("room", func() bool { return from.sent([]byte(want[n]), 0) }, r.a, own)
			}
		}
		r.until("the messages", func() bool { return len(a.inbox)+len(b.inbox) == 2*len(want) }, r.a, own)
		r.Equal(want, a.inbox)
		r.Equal(want, b.inbox)
	}
}
