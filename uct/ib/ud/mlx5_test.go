package ud_test

import "testing"

// TestMLX5 repeats on ud_mlx5 the tests that depend on the queues.
func TestMLX5(t *testing.T) {
	for _, c := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Conformance", TestConformance},
		{"NoAllocation", TestNoAllocation},
		{"ExactlyOnceInOrder", TestExactlyOnceInOrder},
		{"BlockedSL", TestBlockedSL},
		{"SlowIsNotDead", TestSlowIsNotDead},
		{"DeadPeerStarvesNobody", TestDeadPeerStarvesNobody},
		{"SendErrorSparesTheOthers", TestSendErrorSparesTheOthers},
		{"BrokenCompletionQueue", TestBrokenCompletionQueue},
		{"WrongSource", TestWrongSource},
		{"Malformed", TestMalformed},
		{"DestinationGID", TestDestinationGID},
		{"IPv4AfterIPv6", TestIPv4AfterIPv6},
		{"GIDMoves", TestGIDMoves},
		{"PortOutage", TestPortOutage},
		{"SettingsReachTheWire", TestSettingsReachTheWire},
		{"SmallerMTU", TestSmallerMTU},
	} {
		t.Run(c.name, c.run)
	}
}
