// Package slab gives out the ids by which peers name our objects.
//
// It owns one rule: an id from the wire names a live object of the peer that sent
// it, or nothing. A look-up never returns a free object, another peer's, or a later
// use of the same slot.
package slab

import (
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// An id is a generation, hidden by its owner's secret, above the index of a slot.
const (
	indexBits = 26
	indexMask = 1<<indexBits - 1
	// nonZero is set in every id, as 0 means "none" on the wire.
	nonZero = 1 << 63
)

// Owner stands for one peer. The zero value is ready to use, and must not be copied.
type Owner struct {
	// secret makes the ids of this peer's objects unguessable to others. C UCX may name
	// an object on a connection that has said nothing else, so the id must prove whose it is.
	secret uint64
}

// Pool recycles objects, and names each use of one. The zero value is empty. It holds
// up to 1<<26 objects at a time, which is the limit on a worker's requests too.
type Pool[T any] struct {
	slots []slot[T]
	free  []uint32
}

type slot[T any] struct {
	item  *T
	owner *Owner // nil while free
	id    uint64
	uses  uint64
}

// Get returns an object as its last user left it, and its id until [Pool.Put].
func (p *Pool[T]) Get(owner *Owner) (*T, uint64) {
	if owner.secret == 0 {
		owner.secret = wire.RandomID()
	}
	if len(p.free) == 0 {
		// A random first generation keeps a peer from working out its secret from one id.
		p.free = append(p.free, uint32(len(p.slots)))
		p.slots = append(p.slots, slot[T]{item: new(T), uses: wire.RandomID()})
	}
	index := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	s := &p.slots[index]
	s.uses++
	s.owner, s.id = owner, (s.uses^owner.secret)<<indexBits|uint64(index)|nonZero
	return s.item, s.id
}

// Put frees the object with an id from Get.
func (p *Pool[T]) Put(id uint64) {
	p.slots[id&indexMask].owner = nil
	p.free = append(p.free, uint32(id&indexMask))
}

// Find returns the live object of owner that has the id, or nil.
func (p *Pool[T]) Find(owner *Owner, id uint64) *T {
	if s := p.live(id); s != nil && s.owner == owner {
		return s.item
	}
	return nil
}

// Identify returns the live object that has the id, whoever owns it, or nil. It is for
// finding out who is at the other end of a connection: only the owner was told the id.
func (p *Pool[T]) Identify(id uint64) *T {
	if s := p.live(id); s != nil {
		return s.item
	}
	return nil
}

func (p *Pool[T]) live(id uint64) *slot[T] {
	if index := id & indexMask; index < uint64(len(p.slots)) {
		if s := &p.slots[index]; s.owner != nil && s.id == id {
			return s
		}
	}
	return nil
}
