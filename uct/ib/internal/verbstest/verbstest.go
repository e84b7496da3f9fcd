// Package verbstest is one suite for every implementation of package verbs, which
// keeps ibmock from drifting from real devices.
package verbstest

import (
	"testing"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Side is one end of a link between RDMA devices.
type Side struct {
	Provider verbs.Provider
	Device   string
	Port     int // 0 means 1
	// GIDs are the indexes to send from. Each reaches the one at the same place
	// on the other side. Most checks use only the first.
	GIDs []int
}

// Pair is two ports that can reach each other.
type Pair struct{ A, B Side }

// Run checks a [verbs.Provider] against what real devices do. Where they
// differ, it accepts each answer. Every subtest gets a fresh pair.
func Run(t *testing.T, newPair func(t *testing.T) Pair) {
	t.Helper()
	for _, c := range []struct {
		name string
		run  func(t *testing.T, a, b *end)
	}{
		{"Queries", checkQueries},
		{"States", checkStates},
		{"Limits", checkLimits},
		{"DestroyOrder", checkDestroyOrder},
		{"Depths", checkDepths},
		{"Arming", checkArming},
		{"Flush", checkFlush},
		{"Messages", checkMessages},
		{"Inline", checkInline},
		{"ShortReceive", checkShortReceive},
		{"SRQ", checkSRQ},
		{"RNR", checkRNR},
		{"RetryExceeded", checkRetryExceeded},
		{"WriteRead", checkWriteRead},
		{"Atomics", checkAtomics},
		{"RemoteAccess", checkRemoteAccess},
		{"LocalAccess", checkLocalAccess},
		{"Pinning", checkPinning},
		{"DatagramHeaders", checkHeaders},
		{"DatagramDrops", checkDrops},
	} {
		t.Run(c.name, func(t *testing.T) {
			pair := newPair(t)
			c.run(t, openEnd(t, pair.A), openEnd(t, pair.B))
		})
	}
}
