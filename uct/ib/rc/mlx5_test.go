package rc_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// TestMLX5 repeats on rc_mlx5 the tests that depend on the queues.
func TestMLX5(t *testing.T) {
	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Conformance", TestConformance},
		{"Close", func(t *testing.T) { checkClose(t, "mlx5") }},
		{"SidesWithDifferentSettings", TestSidesWithDifferentSettings},
		{"AccessErrorGoesToItsOperation", TestAccessErrorGoesToItsOperation},
		{"BlockedSL", TestBlockedSL},
		{"LostPortOrGID", TestLostPortOrGID},
		{"RefusedPost", TestRefusedPost},
		{"BrokenCompletionQueue", TestBrokenCompletionQueue},
		{"KilledPeerIsNoticedWhenIdle", TestKilledPeerIsNoticedWhenIdle},
		{"LostLastPacketIsResent", TestLostLastPacketIsResent},
		{"StoppedPeerIsKept", TestStoppedPeerIsKept},
		{"PathSettingsReachTheWire", TestPathSettingsReachTheWire},
		{"LockedMemory", TestLockedMemory},
		{"OperationsAllocateNothing", TestOperationsAllocateNothing},
		{"SmallGets", TestSmallGets},
		{"CompletionQueueHoldsEverything", TestCompletionQueueHoldsEverything},
		{"SerialsWrapAround", TestSerialsWrapAround},
		{"StalledPeersLeaveRoomForOthers", TestStalledPeersLeaveRoomForOthers},
	} {
		t.Run(c.name, c.run)
	}
	t.Run("SmallRepliesAreSignalled", smallRepliesAreSignalled)
	t.Run("WideRequestsFitTheRing", wideRequestsFitTheRing)
	t.Run("GetLetsGoOfItsBuffer", getLetsGoOfItsBuffer)
	t.Run("LongestSendQueue", longestSendQueue)
}

// A reply that the adapter puts into a completion is lost without one.
func smallRepliesAreSignalled(t *testing.T) {
	for setting, want := range map[string][]bool{"64": {true, false, true}, "0": {false, false, true}} {
		r := newRig(t, "UCX_IB_TX_INLINE_RESP="+setting)
		a, _ := r.connect()
		source := r.b.register(128, readWrite)
		for n := range source.Data {
			source.Data[n] = byte(n + 1)
		}
		var done result
		into := [][]byte{make([]byte, 8), make([]byte, 65), make([]byte, 32)}
		r.a.record = true
		for _, local := range into {
			get := a.to(source, local)
			get.Flags = uct.More
			_, err := a.rma().Get(&get, &done)
			r.NoError(err)
		}
		r.until("the gets", func() bool { return done.count == len(into) })
		for n, local := range into {
			r.Equal(source.Data[:len(local)], local)
			r.Equal(want[n], r.a.requests[n].Flags&verbs.Signaled != 0)
		}
	}
}
