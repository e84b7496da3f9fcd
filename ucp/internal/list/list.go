// Package list has the queues and free lists of ucp. They allocate nothing while in
// steady use, and are not safe for concurrent use.
package list

import (
	"iter"
	"slices"
)

// List is a queue that any member can leave. The zero value is empty.
type List[T any] struct{ head, tail *Link[T] }

// Link is a place in a [List]. It lives in the member, and must not move while listed.
type Link[T any] struct {
	prev, next *Link[T]
	list       *List[T] // nil if in none
	item       T
}

// Empty reports whether the list has no members.
func (l *List[T]) Empty() bool { return l.head == nil }

// Front returns the oldest member, or the zero value.
func (l *List[T]) Front() (item T) {
	if l.head != nil {
		item = l.head.item
	}
	return item
}

// Push appends item by a link that is in no list.
func (l *List[T]) Push(n *Link[T], item T) {
	n.prev, n.list, n.item = l.tail, l, item
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
}

// PushFront is Push at the other end.
func (l *List[T]) PushFront(n *Link[T], item T) {
	n.next, n.list, n.item = l.head, l, item
	if l.head == nil {
		l.tail = n
	} else {
		l.head.prev = n
	}
	l.head = n
}

// Pop removes the oldest member, which must exist.
func (l *List[T]) Pop() { l.head.Leave() }

// All yields the members, oldest first. The list must not change meanwhile.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for n := l.head; n != nil && yield(n.item); {
			n = n.next
		}
	}
}

// Snapshot returns the members, for a loop whose body changes the list.
func (l *List[T]) Snapshot() []T { return slices.Collect(l.All()) }

// Listed reports whether the link is in a list.
func (n *Link[T]) Listed() bool { return n.list != nil }

// In reports whether the link is in l.
func (n *Link[T]) In(l *List[T]) bool { return n.list == l }

// Next returns the member behind this one, if there is any.
func (n *Link[T]) Next() (item T, ok bool) {
	if n.next == nil {
		return item, false
	}
	return n.next.item, true
}

// Leave takes the link out of its list, if it is in one.
func (n *Link[T]) Leave() {
	if n.list == nil {
		return
	}
	if n.prev == nil {
		n.list.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		n.list.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.prev, n.next, n.list = nil, nil, nil
}
