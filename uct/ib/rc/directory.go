package rc

// directory finds an interface's endpoints by their QP numbers.
type directory struct {
	all    map[uint32]*endpoint
	recent *endpoint // was found last
}

// find returns nil if there is none.
func (d *directory) find(number uint32) *endpoint {
	e := d.recent
	if e == nil || e.number != number {
		e = d.all[number]
		d.recent = e
	}
	return e
}

func (d *directory) remove(e *endpoint) {
	delete(d.all, e.number)
	d.recent = nil
}
