package ucp

// pool recycles objects, and names each use of one by an id that no earlier use
// had: a generation above the slot's index. An id is never 0, and its top bit is 0.
type pool[T any] struct {
	slots []poolSlot[T]
	free  []uint32
}

type poolSlot[T any] struct {
	id   uint64
	item *T
	used bool
}

const poolIndexBits = 26

// get returns an item as its last user left it.
func (p *pool[T]) get() (*T, uint64) {
	if n := len(p.free); n > 0 {
		s := &p.slots[p.free[n-1]]
		p.free, s.used = p.free[:n-1], true
		return s.item, s.id
	}
	s := poolSlot[T]{id: 1<<poolIndexBits | uint64(len(p.slots)), item: new(T), used: true}
	p.slots = append(p.slots, s)
	return s.item, s.id
}

// full reports whether get would run out of indexes.
func (p *pool[T]) full() bool { return len(p.free) == 0 && len(p.slots) == 1<<poolIndexBits }

// find returns the item in use that has the id, or nil.
func (p *pool[T]) find(id uint64) *T {
	if item, current := p.inSlot(id); current == id {
		return item
	}
	return nil
}

// inSlot returns the item in use in the slot that id names, and its own id.
func (p *pool[T]) inSlot(id uint64) (*T, uint64) {
	if i := id % (1 << poolIndexBits); i < uint64(len(p.slots)) && p.slots[i].used {
		return p.slots[i].item, p.slots[i].id
	}
	return nil, 0
}

// rename gives an item a new id, so that the old one is stale.
func (p *pool[T]) rename(id uint64) uint64 {
	i := id % (1 << poolIndexBits)
	p.slots[i].id = max((id+1<<poolIndexBits)&(1<<63-1), 1<<poolIndexBits|i)
	return p.slots[i].id
}

func (p *pool[T]) put(id uint64) {
	i := p.rename(id) % (1 << poolIndexBits)
	p.slots[i].used = false
	p.free = append(p.free, uint32(i))
}

// newIDMask returns an endpoint's secret, which hides the generation of the ids that it
// gives its peer. C may name a request on a connection that has said nothing else, so
// an id must prove whose it is. The top bit keeps a masked id from being 0.
func newIDMask() uint64 { return (randomID() | 1<<63) &^ (1<<poolIndexBits - 1) }

// maskID turns an id of a pool into the one that the peer knows, and back.
func (e *Endpoint) maskID(id uint64) uint64 { return id ^ e.idMask }
