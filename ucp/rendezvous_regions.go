package ucp

import (
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// regionCache holds the regions that a peer's messages have lain in. A base is
// never used twice, so an entry can go stale but not wrong.
type regionCache struct {
	byBase map[uint64]*Remote
	oldest []*Remote
}

const maxCachedRegions = 64

// peerRegion returns the region of a key in a message, if it can be used now.
// Otherwise it may start an import, for the sake of later messages.
func (e *Endpoint) peerRegion(packed []byte) *Remote {
	cache := &e.mail.regions
	r := cache.byBase[wire.KeyBase(packed)]
	if r == nil {
		key, err := wire.ParseCopy(packed, wire.ParseKey)
		if err != nil || key.Context != e.peerContext || !cache.makeRoom() {
			return nil
		}
		o := e.newImport(key)
		r, o.consumed, o.result.remote.cached = o.result.remote, true, true
		cache.byBase[r.base], cache.oldest = r, append(cache.oldest, r)
		if r.postImports() {
			o.turn.leave()
			r.endImport()
		}
	}
	if r.closed || r.route == nil {
		return nil
	}
	return r
}

// forget lets the next message try the import again.
func (c *regionCache) forget(r *Remote) {
	delete(c.byBase, r.base)
	c.oldest = slices.DeleteFunc(c.oldest, func(other *Remote) bool { return other == r })
}

// makeRoom fails while the peer owes an answer for every entry. Evicting those
// would only let it make us ask without end.
func (c *regionCache) makeRoom() bool {
	excess := len(c.oldest) + 1 - maxCachedRegions
	c.oldest = slices.DeleteFunc(c.oldest, func(old *Remote) bool {
		m := old.mappedTransfers.Load()
		if old.importing != nil || excess <= 0 && (m == nil || m.Valid()) {
			return false
		}
		excess--
		old.shut()
		delete(c.byBase, old.base)
		return true
	})
	if c.byBase == nil {
		c.byBase = map[uint64]*Remote{}
	}
	return excess <= 0
}
