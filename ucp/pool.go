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
}

const poolIndexBits = 26

// get returns an item as its last user left it.
func (p *pool[T]) get() (*T, uint64) {
	if n := len(p.free); n > 0 {
		s := p.slots[p.free[n-1]]
		p.free = p.free[:n-1]
		return s.item, s.id
	}
	s := poolSlot[T]{id: 1<<poolIndexBits | uint64(len(p.slots)), item: new(T)}
	p.slots = append(p.slots, s)
	return s.item, s.id
}

// full reports whether get would run out of indexes.
func (p *pool[T]) full() bool { return len(p.free) == 0 && len(p.slots) == 1<<poolIndexBits }

// find returns nil for an id that was put back. For one that was never handed
// out it may return a free item.
func (p *pool[T]) find(id uint64) *T {
	if i := id % (1 << poolIndexBits); i < uint64(len(p.slots)) && p.slots[i].id == id {
		return p.slots[i].item
	}
	return nil
}

// rename gives an item a new id, so that the old one is stale.
func (p *pool[T]) rename(id uint64) uint64 {
	i := id % (1 << poolIndexBits)
	p.slots[i].id = max((id+1<<poolIndexBits)&(1<<63-1), 1<<poolIndexBits|i)
	return p.slots[i].id
}

func (p *pool[T]) put(id uint64) { p.free = append(p.free, uint32(p.rename(id)%(1<<poolIndexBits))) }
