// Package spans finds the address range that contains another.
package spans

import "math/rand/v2"

// Index holds ranges, which may overlap, with a distinct value each. Every
// operation takes logarithmic time. The zero value is empty.
type Index[T comparable] struct {
	root    *span[T]
	byValue map[T]*span[T]
	added   uint64
}

// span is a node of a treap: a search tree by start and serial, and a heap by priority.
type span[T comparable] struct {
	start, end       uint64
	reach            uint64 // the highest end in this subtree, which bounds a search
	left, right      *span[T]
	value            T
	serial, priority uint64
}

func (s *span[T]) before(t *span[T]) bool {
	return s.start < t.start || s.start == t.start && s.serial < t.serial
}

// with gives s new subtrees.
func (s *span[T]) with(left, right *span[T]) *span[T] {
	s.left, s.right, s.reach = left, right, s.end
	if left != nil {
		s.reach = max(s.reach, left.reach)
	}
	if right != nil {
		s.reach = max(s.reach, right.reach)
	}
	return s
}

// split returns the trees of what comes before and after at, which is in neither.
func (s *span[T]) split(at *span[T]) (low, high *span[T]) {
	switch {
	case s == nil:
		return nil, nil
	case s == at:
		return s.left, s.right
	case s.before(at):
		low, high = s.right.split(at)
		return s.with(s.left, low), high
	}
	low, high = s.left.split(at)
	return low, s.with(high, s.right)
}

func join[T comparable](low, high *span[T]) *span[T] {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority > high.priority:
		return low.with(low.left, join(low.right, high))
	}
	return high.with(join(low, high.left), high.right)
}

// last finds the last span that starts at or before start, and ends at or after end.
func (s *span[T]) last(start, end uint64) *span[T] {
	for ; s != nil && s.reach >= end; s = s.left {
		if s.start > start {
			continue
		}
		if later := s.right.last(start, end); later != nil {
			return later
		}
		if s.end >= end {
			return s
		}
	}
	return nil
}

// Add inserts a range, which must not wrap around.
func (x *Index[T]) Add(start, length uint64, value T) {
	x.added++
	if x.byValue == nil {
		x.byValue = map[T]*span[T]{}
	}
	s := &span[T]{start: start, end: start + length, value: value, serial: x.added, priority: rand.Uint64()}
	low, high := x.root.split(s)
	x.root, x.byValue[value] = join(join(low, s.with(nil, nil)), high), s
}

// Remove deletes the range with this value, if there is one.
func (x *Index[T]) Remove(value T) {
	if s := x.byValue[value]; s != nil {
		x.root = join(x.root.split(s))
		delete(x.byValue, value)
	}
}

// Find returns a range that contains all of the given one.
func (x *Index[T]) Find(start, length uint64) (value T, ok bool) {
	if s := x.root.last(start, start+length); s != nil && start+length >= start {
		return s.value, true
	}
	return value, false
}

// Overlaps reports whether any range shares an address with the given one.
func (x *Index[T]) Overlaps(start, length uint64) bool {
	return x.root.last(start+length-1, start+1) != nil
}
