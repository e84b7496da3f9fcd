package adapter

import (
	"slices"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Hash is a set of GIDs that never changes.
type Hash struct{ set map[verbs.GID]struct{} }

func newHash(table []Entry) Hash {
	h := Hash{map[verbs.GID]struct{}{}}
	for _, e := range table {
		if e.Skipped == "" {
			h.set[e.GID] = struct{}{}
		}
	}
	return h
}

// Has reports whether g is in the set.
func (h Hash) Has(g verbs.GID) bool {
	_, ok := h.set[g]
	return ok
}

// GIDs lists the set in order.
func (h Hash) GIDs() []verbs.GID {
	gids := make([]verbs.GID, 0, len(h.set))
	for g := range h.set {
		gids = append(gids, g)
	}
	slices.SortFunc(gids, func(a, b verbs.GID) int { return slices.Compare(a[:], b[:]) })
	return gids
}

// Accepts reports whether a packet addressed to g is for us. It takes no lock,
// and for the chosen GID no look-up.
func (s *State) Accepts(g verbs.GID) bool {
	return s.Err == nil && g == s.GID.GID || s.Hash.Has(g)
}
