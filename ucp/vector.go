package ucp

// vector is a caller's buffer, in one slice or several.
type vector struct {
	single []byte
	parts  [][]byte // nil if single is all
	length int
	// parts[index] starts at start, which is where the last access was.
	index, start int
}

func whole(b []byte) vector { return vector{single: b, length: len(b)} }

func scattered(parts [][]byte) vector {
	if len(parts) == 1 {
		return whole(parts[0])
	}
	v := vector{parts: parts}
	for _, p := range parts {
		v.length += len(p)
	}
	return v
}

// run returns the contiguous bytes from offset on, at most n of them. It is
// empty only at the end.
func (v *vector) run(offset, n int) []byte {
	if offset >= v.length {
		return nil
	}
	b := v.single
	if v.parts != nil {
		if offset < v.start {
			v.index, v.start = 0, 0
		}
		for offset-v.start >= len(v.parts[v.index]) {
			v.start += len(v.parts[v.index])
			v.index++
		}
		b, offset = v.parts[v.index], offset-v.start
	}
	return b[offset:][:min(n, len(b)-offset)]
}

// write copies in as much of data as fits.
func (v *vector) write(offset int, data []byte) {
	for len(data) > 0 && offset < v.length {
		n := copy(v.run(offset, len(data)), data)
		offset, data = offset+n, data[n:]
	}
}

// appendTo appends n bytes from offset on.
func (v *vector) appendTo(b []byte, offset, n int) []byte {
	for end := offset + n; offset < end; {
		part := v.run(offset, end-offset)
		b, offset = append(b, part...), offset+len(part)
	}
	return b
}

// view returns n bytes from offset on, gathered in scratch if need be.
func (v *vector) view(offset, n int, scratch *[]byte) []byte {
	if b := v.run(offset, n); len(b) == n {
		return b
	}
	*scratch = v.appendTo((*scratch)[:0], offset, n)
	return *scratch
}
