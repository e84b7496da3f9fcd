package rc

// directory finds an interface's endpoints by their QP numbers.
type directory struct {
	all map[uint32]*endpoint
	// recent saves most look-ups in the map. An adapter numbers its QPs nearly in sequence.
	recent [256]*endpoint
}

// find returns nil if there is none.
func (d *directory) find(number uint32) *endpoint {
	e := d.recent[byte(number)]
	if e == nil || e.number != number {
		e = d.all[number]
		d.recent[byte(number)] = e
	}
	return e
}

func (d *directory) remove(e *endpoint) {
	delete(d.all, e.number)
	d.recent[byte(e.number)] = nil
}
