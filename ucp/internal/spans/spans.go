// Package spans finds the address range that contains another.
package spans

import (
	"slices"
	"sort"
)

// Index holds ranges, which may overlap. The zero value is empty.
type Index[T comparable] struct {
	spans []span[T] // by start
}

type span[T comparable] struct {
	start, end uint64
	reach      uint64 // the highest end up to here, which bounds a search
	value      T
}

// upTo counts the spans that start at or before address.
func (x *Index[T]) upTo(address uint64) int {
	return sort.Search(len(x.spans), func(i int) bool { return x.spans[i].start > address })
}

// Add inserts a range, which must not wrap around.
func (x *Index[T]) Add(start, length uint64, value T) {
	i := x.upTo(start)
	x.spans = slices.Insert(x.spans, i, span[T]{start: start, end: start + length, value: value})
	x.mend(i)
}

// Remove deletes a range that was added with this start and value.
func (x *Index[T]) Remove(start uint64, value T) {
	for i := x.upTo(start) - 1; i >= 0 && x.spans[i].start == start; i-- {
		if x.spans[i].value == value {
			x.spans = slices.Delete(x.spans, i, i+1)
			x.mend(i)
			return
		}
	}
}

func (x *Index[T]) mend(from int) {
	for i := from; i < len(x.spans); i++ {
		reach := x.spans[i].end
		if i > 0 {
			reach = max(reach, x.spans[i-1].reach)
		}
		if reach == x.spans[i].reach {
			return
		}
		x.spans[i].reach = reach
	}
}

// Find returns a range that contains all of the given one.
func (x *Index[T]) Find(start, length uint64) (value T, ok bool) {
	end := start + length
	if end < start {
		return value, false
	}
	for i := x.upTo(start) - 1; i >= 0 && x.spans[i].reach >= end; i-- {
		if x.spans[i].end >= end {
			return x.spans[i].value, true
		}
	}
	return value, false
}

// Overlaps reports whether any range shares an address with the given one.
func (x *Index[T]) Overlaps(start, length uint64) bool {
	i := x.upTo(start + length - 1)
	return i > 0 && x.spans[i-1].reach > start
}
