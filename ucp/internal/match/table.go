// Package match pairs messages with receives, by tag, mask and source and in order, in a
// time that does not grow with the number of other tags.
package match

import "math/bits"

// Pattern is what a receive selects messages by.
type Pattern struct {
	Tag, Mask uint64
	// Source is the id of the one sender that counts, or 0 for any.
	Source uint64
}

func (p *Pattern) matches(tag, source uint64) bool {
	return (p.Tag^tag)&p.Mask == 0 && (p.Source == 0 || p.Source == source)
}

// shape is what patterns have in common if one look-up serves them all.
type shape struct {
	mask     uint64
	bySource bool
}

func (p *Pattern) shape() shape { return shape{p.Mask, p.Source != 0} }

// key returns the one pattern of this shape that matches a message, with no bits outside its mask.
func (s shape) key(tag, source uint64) Pattern {
	if !s.bySource {
		source = 0
	}
	return Pattern{tag & s.mask, s.mask, source}
}

func (p *Pattern) key() Pattern { return Pattern{p.Tag & p.Mask, p.Mask, p.Source} }

// node is a member of a table. It lives in the thing that it stands for.
type node[T any] struct {
	prev, next *node[T]
	key        Pattern
	item       *T // nil while in no table
}

// table is a hash table in which equal keys keep their order.
type table[T any] struct {
	buckets []bucket[T]
	shift   int
	count   int
}

type bucket[T any] struct{ head, tail *node[T] }

func (t *table[T]) bucket(key Pattern) *bucket[T] {
	const golden = 0x9e3779b97f4a7c15
	sum := key.Tag ^ key.Mask ^ key.Source
	return &t.buckets[(sum^sum>>32)*golden>>t.shift]
}

func (t *table[T]) add(n *node[T], item *T, key Pattern) {
	if t.count == len(t.buckets) {
		t.grow()
	}
	t.count++
	n.key, n.item = key, item
	t.link(n)
}

func (t *table[T]) link(n *node[T]) {
	b := t.bucket(n.key)
	n.prev, n.next = b.tail, nil
	if b.tail == nil {
		b.head = n
	} else {
		b.tail.next = n
	}
	b.tail = n
}

func (t *table[T]) grow() {
	old := t.buckets
	t.buckets = make([]bucket[T], max(2*len(old), 64))
	t.shift = 64 - bits.TrailingZeros(uint(len(t.buckets)))
	for _, b := range old {
		for n := b.head; n != nil; {
			next := n.next
			t.link(n)
			n = next
		}
	}
}

func (t *table[T]) remove(n *node[T]) {
	b := t.bucket(n.key)
	if n.prev == nil {
		b.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		b.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	t.count--
	n.prev, n.next, n.item = nil, nil, nil
}

// first returns the oldest node that was added with this key.
func (t *table[T]) first(key Pattern) *node[T] {
	if t.count == 0 {
		return nil
	}
	n := t.bucket(key).head
	for n != nil && n.key != key {
		n = n.next
	}
	return n
}
