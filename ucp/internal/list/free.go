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

// Next returns the object that Get will, or nil if that will be a new one.
func (f *Free[T]) Next() *T {
	if last := len(f.items) - 1; last >= 0 {
		return f.items[last]
	}
	return nil
}

// Pop is Get for an object that Next has returned.
func (f *Free[T]) Pop() { f.items = f.items[:len(f.items)-1] }

// Put takes back an object that is no longer in use.
func (f *Free[T]) Put(item *T) { f.items = append(f.items, item) }
