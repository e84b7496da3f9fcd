package list

// Free holds objects for reuse. The zero value is empty.
type Free[T any] struct{ items []*T }

// Get returns an object as its last user left it, or a new one.
func (f *Free[T]) Get() *T {
	last := len(f.items) - 1
	if last < 0 {
		return new(T)
	}
	item := f.items[last]
	f.items = f.items[:last]
	return item
}

// Put takes back an object that is no longer in use.
func (f *Free[T]) Put(item *T) { f.items = append(f.items, item) }
