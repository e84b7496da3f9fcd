// Package match pairs messages with receives, by tag and mask and in order, in a
// time that does not grow with the number of other tags.
package match

import "math/bits"

// node is a member of a table. It lives in the thing that it stands for.
type node[T any] struct {
	prev, next *node[T]
	mask, key  uint64
	item       *T // nil while in no table
}

// table is a hash table in which equal keys keep their order.
type table[T any] struct {
	buckets []bucket[T]
	shift   int
	count   int
}

type bucket[T any] struct{ head, tail *node[T] }

func (t *table[T]) bucket(mask, key uint64) *bucket[T] {
	const golden = 0x9e3779b97f4a7c15
	key ^= mask
	return &t.buckets[(key^key>>32)*golden>>t.shift]
}

func (t *table[T]) add(n *node[T], item *T, tag, mask uint64) {
	if t.count == len(t.buckets) {
		t.grow()
	}
	t.count++
	n.mask, n.key, n.item = mask, tag&mask, item
	t.link(n)
}

func (t *table[T]) link(n *node[T]) {
	b := t.bucket(n.mask, n.key)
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
	b := t.bucket(n.mask, n.key)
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

// first returns the oldest node that was added with this mask and an equal tag.
func (t *table[T]) first(tag, mask uint64) *node[T] {
	if t.count == 0 {
		return nil
	}
	n := t.bucket(mask, tag&mask).head
	for n != nil && (n.key != tag&mask || n.mask != mask) {
		n = n.next
	}
	return n
}
