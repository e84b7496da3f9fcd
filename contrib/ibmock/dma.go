package ibmock

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/word"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// buffers are the translated segments of a request.
type buffers [2][]byte

// gather returns n bytes from offset on, in scratch if they straddle the two.
func (b buffers) gather(offset, n int, scratch []byte) []byte {
	switch first := len(b[0]); {
	case offset+n <= first:
		return b[0][offset:][:n]
	case offset >= first:
		return b[1][offset-first:][:n]
	}
	copy(scratch[copy(scratch, b[0][offset:]):n], b[1])
	return scratch[:n]
}

func (b buffers) scatter(offset int, data []byte) {
	if offset < len(b[0]) {
		data, offset = data[dma(b[0][offset:], data):], len(b[0])
	}
	dma(b[1][offset-len(b[0]):], data)
}

// dma is copy, but its last aligned word moves whole and last: programs poll it.
func dma(to, from []byte) int {
	n := min(len(to), len(from))
	if n < 8 {
		return copy(to, from)
	}
	copy(to[:n-8], from)
	to, from = to[n-8:n], from[n-8:n]
	var last uint64
	if word.Address(from)%8 == 0 {
		last = word.At64(from).Load()
	} else {
		last = binary.NativeEndian.Uint64(from)
	}
	if word.Address(to)%8 == 0 {
		word.At64(to).Store(last)
	} else {
		binary.NativeEndian.PutUint64(to, last)
	}
	return n
}

// pendingAtomic is the second half of an adapter's atomic. Like one that crosses
// PCIe it reads and later writes, and what the CPU or another adapter stores in
// between is lost. The adapter's next access, or the end of the round, finishes it.
type pendingAtomic struct {
	word  *atomic.Uint64
	value uint64
}

func (a *adapter) startAtomic(target []byte, w *work) (old uint64) {
	at := word.At64(target)
	old = at.Load()
	switch {
	case w.op == verbs.OpFetchAdd:
		a.pending = pendingAtomic{at, old + w.operand}
	case old == w.compare:
		a.pending = pendingAtomic{at, w.operand}
	}
	a.host.fabric.writeBacks = append(a.host.fabric.writeBacks, a)
	return old
}

func (a *adapter) writeBack() {
	if a.pending.word != nil {
		a.pending.word.Store(a.pending.value)
		a.pending.word = nil
	}
}
