package ibmock

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// buffers are the translated segments of a request.
type buffers [2][]byte

// gather fills to with the bytes from offset on. Like all that moves a region's
// bytes, it returns false if the memory has gone bad since it was registered.
func (b buffers) gather(to []byte, offset int) bool {
	first, second := b.part(offset, len(to))
	return dma(to[:len(first)], first) && dma(to[len(first):], second)
}

func (b buffers) scatter(offset int, data []byte) bool {
	first, second := b.part(offset, len(data))
	return dma(first, data[:len(first)]) && dma(second, data[len(first):])
}

// part returns what each segment has of n bytes from offset on.
func (b buffers) part(offset, n int) (first, second []byte) {
	split := len(b[0])
	return b[0][min(offset, split):min(offset+n, split)], b[1][max(offset-split, 0):max(offset+n-split, 0)]
}

// dma copies between slices of one length. Its last aligned word moves whole and
// last: programs poll it.
func dma(to, from []byte) bool {
	body := len(from) - 8
	if body < 0 {
		return fault.Catch(func() { copy(to, from) }) == nil
	}
	var last uint64
	err := fault.Catch(func() {
		copy(to, from[:body])
		if word.Address(from[body:])%8 == 0 {
			last = word.At64(from[body:]).Load()
		} else {
			last = binary.NativeEndian.Uint64(from[body:])
		}
	})
	return err == nil && storeWord(to[body:], last)
}

// storeWord is atomic if to is aligned.
func storeWord(to []byte, value uint64) bool {
	if word.Address(to)%8 != 0 {
		return fault.Catch(func() { binary.NativeEndian.PutUint64(to, value) }) == nil
	}
	_, err := fault.Apply(to, uct.AtomicSwap, value, 0)
	return err == nil
}

// pendingAtomic is the second half of an adapter's atomic. Like one that crosses
// PCIe it reads and later writes, and what the CPU or another adapter stores in
// between is lost. The adapter's next access, or the end of the round, finishes it.
type pendingAtomic struct {
	target []byte
	value  uint64
}

func (a *adapter) startAtomic(target []byte, w *work) (old uint64, ok bool) {
	old, err := fault.Apply(target, uct.AtomicAdd, 0, 0) // a load that needs the right to write
	switch {
	case err != nil:
		return 0, false
	case w.op == verbs.OpFetchAdd:
		a.pending = pendingAtomic{target, old + w.operand}
	case old == w.compare:
		a.pending = pendingAtomic{target, w.operand}
	}
	a.host.fabric.writeBacks = append(a.host.fabric.writeBacks, a)
	return old, true
}

func (a *adapter) writeBack() {
	if a.pending.target != nil {
		storeWord(a.pending.target, a.pending.value) // it is too late to report a fault
		a.pending.target = nil
	}
}
