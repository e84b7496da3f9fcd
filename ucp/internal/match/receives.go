package match

// Receives holds posted receives. A match costs one look-up for each distinct
// mask among them. The zero value is empty.
type Receives[T any] struct {
	table table[Receive[T]]
	masks []maskUse
	added uint64
}

type maskUse struct {
	mask  uint64
	count int
}

// Receive is a place in [Receives].
type Receive[T any] struct {
	node  node[Receive[T]]
	age   uint64
	item  *T
	queue *Receives[T]
}

// Add posts item behind all others, using r, which must stay where it is.
func (q *Receives[T]) Add(r *Receive[T], item *T, tag, mask uint64) {
	q.added++
	r.age, r.item, r.queue = q.added, item, q
	q.table.add(&r.node, r, tag, mask)
	q.use(mask).count++
}

func (q *Receives[T]) use(mask uint64) *maskUse {
	for i := range q.masks {
		if q.masks[i].mask == mask {
			return &q.masks[i]
		}
	}
	q.masks = append(q.masks, maskUse{mask: mask})
	return &q.masks[len(q.masks)-1]
}

// Remove takes r out, and reports whether it was posted.
func (r *Receive[T]) Remove() bool {
	q := r.queue
	if q == nil {
		return false
	}
	u := q.use(r.node.mask)
	u.count--
	if u.count == 0 {
		*u, q.masks = q.masks[len(q.masks)-1], q.masks[:len(q.masks)-1]
	}
	q.table.remove(&r.node)
	r.item, r.queue = nil, nil
	return true
}

// Wants reports whether any receive matches tag.
func (q *Receives[T]) Wants(tag uint64) bool { return len(q.masks) > 0 && q.oldest(tag) != nil }

func (q *Receives[T]) oldest(tag uint64) (oldest *Receive[T]) {
	for _, u := range q.masks {
		if n := q.table.first(tag, u.mask); n != nil && (oldest == nil || n.item.age < oldest.age) {
			oldest = n.item
		}
	}
	return oldest
}

// Take removes and returns the oldest receive that matches tag, or nil.
func (q *Receives[T]) Take(tag uint64) *T {
	oldest := q.oldest(tag)
	if oldest == nil {
		return nil
	}
	item := oldest.item
	oldest.Remove()
	return item
}

// All lists the receives, in no order.
func (q *Receives[T]) All() (items []*T) {
	for _, b := range q.table.buckets {
		for n := b.head; n != nil; n = n.next {
			items = append(items, n.item.item)
		}
	}
	return items
}
