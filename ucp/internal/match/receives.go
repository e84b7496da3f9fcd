package match

import "github.com/ucxgo/ucxgo/ucp/internal/list"

// Receives holds posted receives. The zero value is empty.
//
// Messages mostly come in the order of their receives, so new receives wait in a plain queue.
// One moves to the hash table when a message has passed it by. A match there costs one look-up
// for each distinct shape in the table.
type Receives[T any] struct {
	// Those in the table are all older than those in the queue.
	queue  list.List[*Receive[T]]
	table  table[Receive[T]]
	shapes []shapeUse
	added  uint64 // to the table
}

type shapeUse struct {
	shape
	count int
}

// Receive is a place in [Receives].
type Receive[T any] struct {
	link    list.Link[*Receive[T]]
	pattern Pattern
	item    *T

	// In the table.
	node  node[Receive[T]]
	age   uint64
	owner *Receives[T]
}

// Add posts item behind all others, using r, which must stay where it is.
func (q *Receives[T]) Add(r *Receive[T], item *T, p Pattern) {
	r.pattern, r.item = p, item
	q.queue.Push(&r.link, r)
}

func (q *Receives[T]) index(r *Receive[T]) {
	r.link.Leave()
	q.added++
	r.age, r.owner = q.added, q
	q.table.add(&r.node, r, r.pattern.key())
	q.use(r.pattern.shape()).count++
}

func (q *Receives[T]) use(s shape) *shapeUse {
	for i := range q.shapes {
		if q.shapes[i].shape == s {
			return &q.shapes[i]
		}
	}
	q.shapes = append(q.shapes, shapeUse{shape: s})
	return &q.shapes[len(q.shapes)-1]
}

// Remove takes r out, and reports whether it was posted.
func (r *Receive[T]) Remove() bool {
	if r.link.Listed() {
		r.link.Leave()
		return true
	}
	q := r.owner
	if q == nil {
		return false
	}
	u := q.use(r.pattern.shape())
	u.count--
	if u.count == 0 {
		*u, q.shapes = q.shapes[len(q.shapes)-1], q.shapes[:len(q.shapes)-1]
	}
	q.table.remove(&r.node)
	r.owner = nil
	return true
}

// Wants reports whether any receive matches a message.
func (q *Receives[T]) Wants(tag, source uint64) bool {
	return (len(q.shapes) > 0 || !q.queue.Empty()) && q.oldest(tag, source) != nil
}

func (q *Receives[T]) oldest(tag, source uint64) (oldest *Receive[T]) {
	for _, u := range q.shapes {
		if n := q.table.first(u.key(tag, source)); n != nil && (oldest == nil || n.item.age < oldest.age) {
			oldest = n.item
		}
	}
	for oldest == nil && !q.queue.Empty() {
		r := q.queue.Front()
		if r.pattern.matches(tag, source) {
			return r
		}
		q.index(r)
	}
	return oldest
}

// Take removes and returns the oldest receive that matches a message, or nil.
func (q *Receives[T]) Take(tag, source uint64) *T {
	r := q.queue.Front()
	if r != nil && len(q.shapes) == 0 && r.pattern.matches(tag, source) {
		r.link.Leave()
		return r.item
	}
	r = q.oldest(tag, source)
	if r == nil {
		return nil
	}
	r.Remove()
	return r.item
}

// All lists the receives, in no order.
func (q *Receives[T]) All() (items []*T) {
	for r := range q.queue.All() {
		items = append(items, r.item)
	}
	for _, b := range q.table.buckets {
		for n := b.head; n != nil; n = n.next {
			items = append(items, n.item.item)
		}
	}
	return items
}
