package gtest

import (
	"testing"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// VerbsSide is one end of a link between RDMA devices.
type VerbsSide struct {
	Provider verbs.Provider
	Device   string
	Port     int // 0 means 1
	// GIDs are the indexes to send from. Each reaches the one at the same place
	// on the other side. Most checks use only the first.
	GIDs []int
}

// VerbsPair is two ports that can reach each other.
type VerbsPair struct{ A, B VerbsSide }

// Verbs checks a [verbs.Provider] against what real devices do. Where they
// differ, it accepts each answer. Every subtest gets a fresh pair.
func Verbs(t *testing.T, newPair func(t *testing.T) VerbsPair) {
	t.Helper()
	for _, c := range []struct {
		name string
		run  func(t *testing.T, a, b *verbsEnd)
	}{
		{"Queries", checkVerbsQueries},
		{"States", checkVerbsStates},
		{"Limits", checkVerbsLimits},
		{"DestroyOrder", checkVerbsDestroyOrder},
		{"Depths", checkVerbsDepths},
		{"Arming", checkVerbsArming},
		{"Flush", checkVerbsFlush},
		{"Messages", checkVerbsMessages},
		{"Inline", checkVerbsInline},
		{"ShortReceive", checkVerbsShortReceive},
		{"SRQ", checkVerbsSRQ},
		{"RNR", checkVerbsRNR},
		{"RetryExceeded", checkVerbsRetryExceeded},
		{"WriteRead", checkVerbsWriteRead},
		{"Atomics", checkVerbsAtomics},
		{"RemoteAccess", checkVerbsRemoteAccess},
		{"LocalAccess", checkVerbsLocalAccess},
		{"DatagramHeaders", checkVerbsHeaders},
		{"DatagramDrops", checkVerbsDrops},
	} {
		t.Run(c.name, func(t *testing.T) {
			pair := newPair(t)
			c.run(t, openVerbsEnd(t, pair.A), openVerbsEnd(t, pair.B))
		})
	}
}
