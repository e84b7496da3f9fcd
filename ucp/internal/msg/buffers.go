package msg

import (
	"math/bits"
)

// buffers recycles the memory of unmatched messages, up to a bound.
type buffers struct {
	free  [maxBufferClass + 1][][]byte // by the logarithm of the capacity
	bytes int
}

const (
	minBufferClass = 5
	maxBufferClass = 18
	maxFreeBytes   = 16 << 20
)

// append is the built-in, with memory from the pool.
func (p *buffers) append(b, data []byte) []byte {
	need := len(b) + len(data)
	class := max(bits.Len(uint(need-1)), minBufferClass)
	if need <= cap(b) || class > maxBufferClass {
		return append(b, data...)
	}
	var larger []byte
	if free := p.free[class]; len(free) > 0 {
		larger, p.free[class] = free[len(free)-1], free[:len(free)-1]
		free[len(free)-1] = nil
		p.bytes -= cap(larger)
	} else {
		larger = make([]byte, 0, 1<<class)
	}
	larger = append(append(larger, b...), data...)
	p.put(b)
	return larger
}

func (p *buffers) put(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= 0 && class <= maxBufferClass && p.bytes+cap(b) <= maxFreeBytes {
		p.free[class] = append(p.free[class], b[:0])
		p.bytes += cap(b)
	}
}
