package ibmock

import (
	"encoding/binary"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/word"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// remoteBit tells a remote key from its local one, so that mixing them up shows.
const remoteBit = 0x80

const remoteRights = verbs.RemoteRead | verbs.RemoteWrite | verbs.RemoteAtomic

type region struct {
	object
	data   []byte
	iova   uint64
	key    uint32
	access verbs.Access
	pinned int64
}

func (d *device) Register(buf []byte, iova uint64, access verbs.Access) (verbs.MR, error) {
	f, h := d.fabric, d.adapter.host
	f.mu.Lock()
	defer f.mu.Unlock()
	page, size := uint64(os.Getpagesize()), uint64(len(buf))
	offset := uint64(word.Address(buf)) % page
	pinned := int64((offset + size + page - 1) / page * page)
	switch limit := h.desc.LockedMemory; {
	case size == 0 || iova+size < iova:
		return nil, refuse(syscall.EINVAL, "register %d bytes at %#x", size, iova)
	case iova%page != offset:
		return nil, refuse(syscall.EINVAL, "register: iova %#x lacks the buffer's page offset %#x", iova, offset)
	case access&^(remoteRights|verbs.LocalWrite) != 0:
		return nil, refuse(syscall.EINVAL, "register with unknown rights %#x", access)
	case access&(verbs.RemoteWrite|verbs.RemoteAtomic) != 0 && access&verbs.LocalWrite == 0:
		return nil, refuse(syscall.EINVAL, "register: remote writes and atomics need LocalWrite")
	case limit > 0 && h.locked+pinned > limit:
		return nil, refuse(syscall.ENOMEM, "register %d bytes: %d of the locked-memory limit of %d are in use", size, h.locked, limit)
	}
	o, err := d.newObject(kindMR)
	if err != nil {
		return nil, err
	}
	r := &region{object: o, data: buf, iova: iova, access: access, pinned: pinned}
	for r.key == 0 || d.regions[r.key] != nil {
		f.serial++
		r.key = f.serial << 8
	}
	h.locked += pinned
	d.regions[r.key] = r
	return r, nil
}

func (r *region) LKey() uint32 { return r.key }
func (r *region) RKey() uint32 { return r.key | remoteBit }

func (r *region) Close() error {
	return r.closeWith(func() {
		delete(r.device.regions, r.key)
		r.device.adapter.host.locked -= r.pinned
		r.data = nil
	})
}

// span is memory as a device names it.
type span struct {
	address uint64
	key     uint32
	length  int
}

func spanOf(s *verbs.Segment) span { return span{s.Address, s.Key, len(s.Data)} }

// translate checks key, bounds and rights, except of an empty span. The result is
// good until the lock is released.
func (d *device) translate(s span, need verbs.Access) ([]byte, bool) {
	if s.length == 0 {
		return nil, true
	}
	d.adapter.writeBack()
	if need&remoteRights != 0 {
		s.key ^= remoteBit
	}
	r := d.regions[s.key]
	if r == nil || r.access&need != need {
		return nil, false
	}
	offset, size := s.address-r.iova, uint64(len(r.data))
	if offset > size || uint64(s.length) > size-offset {
		return nil, false
	}
	return r.data[offset:][:s.length], true
}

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
