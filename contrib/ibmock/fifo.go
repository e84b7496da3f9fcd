package ibmock

// fifo is a ring that grows, so that deep queues cost only what they hold.
type fifo[T any] struct {
	items      []T
	first, len int
}

func (r *fifo[T]) push(item T) {
	if r.len == len(r.items) {
		grown := make([]T, max(16, 2*r.len))
		copy(grown[copy(grown, r.items[r.first:]):], r.items[:r.first])
		r.items, r.first = grown, 0
	}
	r.items[(r.first+r.len)%len(r.items)] = item
	r.len++
}

func (r *fifo[T]) pop() T {
	item := r.items[r.first]
	r.first = (r.first + 1) % len(r.items)
	r.len--
	return item
}
