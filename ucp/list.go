package ucp

// list is a queue that any member can leave. Its links live in the members.
type list[T any] struct{ head, tail *link[T] }

type link[T any] struct {
	prev, next *link[T]
	list       *list[T] // nil if in none
	item       *T
}

func (l *list[T]) empty() bool { return l.head == nil }

func (l *list[T]) front() *T {
	if l.head == nil {
		return nil
	}
	return l.head.item
}

func (l *list[T]) push(n *link[T], item *T) {
	*n = link[T]{prev: l.tail, list: l, item: item}
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
}

// items returns a copy, for a loop whose body changes the list.
func (l *list[T]) items() (all []*T) {
	for n := l.head; n != nil; n = n.next {
		all = append(all, n.item)
	}
	return all
}

func (n *link[T]) leave() {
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
	*n = link[T]{}
}
