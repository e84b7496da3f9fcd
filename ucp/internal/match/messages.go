package match

import "math"

// Messages has an index for the mask 0, which gives the order of arrival, one
// for the full mask, and two for whichever other shapes have needed a long search.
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
	shapes [indexes]shape // zero where an adaptive index is not in use
	turn   int            // which adaptive index gives way next
}

// Message is a place in [Messages].
type Message[T any] struct {
	nodes  [indexes]node[Message[T]]
	item   *T
	queue  *Messages[T]
	source uint64
}

func (m *Message[T]) tag() uint64 { return m.nodes[exact].key.Tag }

// Add puts item behind all others, using m, which must stay where it is.
func (q *Messages[T]) Add(m *Message[T], item *T, tag, source uint64) {
	m.item, m.queue, m.source = item, q, source
	q.shapes[exact].mask = math.MaxUint64
	for i, s := range q.shapes {
		if i == arrivalOrder || s != (shape{}) {
			q.tables[i].add(&m.nodes[i], m, s.key(tag, source))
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

// Find returns the oldest message that matches p, or nil.
func (q *Messages[T]) Find(p Pattern) *T {
	if q.Empty() {
		return nil
	}
	for i, indexed := range q.shapes {
		if indexed != p.shape() {
			continue
		}
		if n := q.tables[i].first(p.key()); n != nil {
			return n.item.item
		}
		return nil
	}
	steps := 0
	for n := q.tables[arrivalOrder].first(Pattern{}); n != nil; n = n.next {
		if p.matches(n.item.tag(), n.item.source) {
			return n.item.item
		}
		steps++
		if steps == longSearch {
			q.index(p.shape())
			return q.Find(p)
		}
	}
	return nil
}

func (q *Messages[T]) index(s shape) {
	i := firstAdaptive + q.turn
	q.turn = (q.turn + 1) % (indexes - firstAdaptive)
	q.tables[i], q.shapes[i] = table[Message[T]]{}, s
	for n := q.tables[arrivalOrder].first(Pattern{}); n != nil; n = n.next {
		q.tables[i].add(&n.item.nodes[i], n.item, s.key(n.item.tag(), n.item.source))
	}
}

// Empty reports whether no message is held.
func (q *Messages[T]) Empty() bool { return q.tables[arrivalOrder].count == 0 }

// All lists the messages, oldest first.
func (q *Messages[T]) All() (items []*T) {
	for n := q.tables[arrivalOrder].first(Pattern{}); n != nil; n = n.next {
		items = append(items, n.item.item)
	}
	return items
}
