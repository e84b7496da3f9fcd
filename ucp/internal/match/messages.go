package match

import "math"

// Messages has an index for the mask 0, which gives the order of arrival, one
// for the full mask, and two for whichever others have needed a long search.
const (
	arrivalOrder = iota
	exact
	firstAdaptive
	indexes = 4

	longSearch = 32
)

// Messages holds messages that no receive has matched. The zero value is empty.
type Messages[T any] struct {
	tables [indexes]table[Message[T]]
	masks  [indexes]uint64 // 0 where an adaptive index is not in use
	turn   int             // which adaptive index gives way next
}

// Message is a place in [Messages].
type Message[T any] struct {
	nodes [indexes]node[Message[T]]
	item  *T
	queue *Messages[T]
}

func (m *Message[T]) tag() uint64 { return m.nodes[exact].key }

// Add puts item behind all others, using m, which must stay where it is.
func (q *Messages[T]) Add(m *Message[T], item *T, tag uint64) {
	m.item, m.queue = item, q
	q.masks[exact] = math.MaxUint64
	for i, mask := range q.masks {
		if i == arrivalOrder || mask != 0 {
			q.tables[i].add(&m.nodes[i], m, tag, mask)
		}
	}
}

// Remove takes m out, and reports whether it was queued.
func (m *Message[T]) Remove() bool {
	q := m.queue
	if q == nil {
		return false
	}
	for i := range m.nodes {
		if m.nodes[i].item != nil {
			q.tables[i].remove(&m.nodes[i])
		}
	}
	m.item, m.queue = nil, nil
	return true
}

// Find returns the oldest message whose tag equals tag under mask, or nil.
func (q *Messages[T]) Find(tag, mask uint64) *T {
	if q.Empty() {
		return nil
	}
	for i, indexed := range q.masks {
		if indexed != mask {
			continue
		}
		if n := q.tables[i].first(tag, mask); n != nil {
			return n.item.item
		}
		return nil
	}
	steps := 0
	for n := q.tables[arrivalOrder].first(0, 0); n != nil; n = n.next {
		if (n.item.tag()^tag)&mask == 0 {
			return n.item.item
		}
		steps++
		if steps == longSearch {
			q.index(mask)
			return q.Find(tag, mask)
		}
	}
	return nil
}

func (q *Messages[T]) index(mask uint64) {
	i := firstAdaptive + q.turn
	q.turn = (q.turn + 1) % (indexes - firstAdaptive)
	q.tables[i], q.masks[i] = table[Message[T]]{}, mask
	for n := q.tables[arrivalOrder].first(0, 0); n != nil; n = n.next {
		q.tables[i].add(&n.item.nodes[i], n.item, n.item.tag(), mask)
	}
}

// Empty reports whether no message is held.
func (q *Messages[T]) Empty() bool { return q.tables[arrivalOrder].count == 0 }

// All lists the messages, oldest first.
func (q *Messages[T]) All() (items []*T) {
	for n := q.tables[arrivalOrder].first(0, 0); n != nil; n = n.next {
		items = append(items, n.item.item)
	}
	return items
}
