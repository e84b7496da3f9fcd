package rma

import (
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// regionCache holds the regions that a peer's messages have lain in. A base is never used
// twice, so an entry can go stale but not wrong.
type regionCache struct {
	byBase map[uint64]*Remote
	byAge  []*Remote // oldest first
}

const maxCachedRegions = 64

// lookUp returns the region of a key in a message, if it can be used now. Otherwise it may
// start an import, for the sake of later messages.
func (c *regionCache) lookUp(e *Endpoint, packed []byte) *Remote {
	r := c.byBase[wire.KeyBase(packed)]
	if r == nil {
		r = c.add(e, packed)
	}
	if r == nil || r.closed || r.route == nil {
		return nil
	}
	return r
}

func (c *regionCache) add(e *Endpoint, packed []byte) *Remote {
	key, err := wire.ParseCopy(packed, wire.ParseKey)
	if err != nil || key.Context != e.core.Peer().Context {
		return nil
	}
	c.evict()
	if len(c.byAge) >= maxCachedRegions {
		return nil
	}
	if c.byBase == nil {
		c.byBase = map[uint64]*Remote{}
	}
	i := e.newImport(key)
	i.Release()
	r := i.Result
	r.internal = true
	c.byBase[r.base], c.byAge = r, append(c.byAge, r)
	if allPosted := r.postImports(); allPosted {
		r.endImportIfAnswered()
	} else {
		i.enqueue()
	}
	return r
}

// evict closes the regions that their owner has revoked, and the oldest if the cache is
// full. It keeps those whose import the peer has yet to answer: evicting them would let
// the peer make us ask without end.
func (c *regionCache) evict() {
	excess := len(c.byAge) + 1 - maxCachedRegions
	c.byAge = slices.DeleteFunc(c.byAge, func(r *Remote) bool {
		m := r.mappedTransfers.Load()
		revoked := m != nil && !m.Valid()
		if r.importing != nil || excess <= 0 && !revoked {
			return false
		}
		excess--
		r.close()
		delete(c.byBase, r.base)
		return true
	})
}

func (c *regionCache) forget(r *Remote) {
	delete(c.byBase, r.base)
	c.byAge = slices.DeleteFunc(c.byAge, func(other *Remote) bool { return other == r })
}
