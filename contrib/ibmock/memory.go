package ibmock

import (
	"os"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// remoteBit tells a remote key from its local one, so that mixing them up shows.
const remoteBit = 0x80

const remoteRights = verbs.RemoteRead | verbs.RemoteWrite | verbs.RemoteAtomic

// mlx4Page is the largest page that the mlx4 driver may choose, by the real address alone.
const mlx4Page = 1 << 31

type region struct {
	object
	data   []byte
	iova   uint64
	key    uint32
	access verbs.Access
}

func (d *device) Register(buf []byte, iova uint64, access verbs.Access) (verbs.MR, error) {
	f, h := d.fabric, d.adapter.host
	unpinnable := fault.Probe(buf, access&verbs.LocalWrite != 0) // slow, so outside the lock
	f.mu.Lock()
	defer f.mu.Unlock()
	page, size := uint64(os.Getpagesize()), uint64(len(buf))
	offset := uint64(word.Address(buf)) % page
	pinned := int64((offset + size + page - 1) / page * page)
	switch limit := h.desc.LockedMemory; {
	case size == 0 || iova+size < iova:
		return nil, refuse(syscall.EINVAL, "register %d bytes at %#x", size, iova)
	case d.adapter.desc.MaxMRSize != 0 && size > d.adapter.desc.MaxMRSize:
		return nil, refuse(syscall.EINVAL, "register %d bytes: the largest region has %d", size, d.adapter.desc.MaxMRSize)
	case iova%page != offset:
		return nil, refuse(syscall.EINVAL, "register: iova %#x lacks the buffer's page offset %#x", iova, offset)
	case d.adapter.traits.wideOffset && (iova-uint64(word.Address(buf)))%mlx4Page != 0:
		return nil, refuse(syscall.EINVAL, "register: iova %#x lacks the address's low 31 bits, so mlx4 may reach other bytes", iova)
	case access&^(remoteRights|verbs.LocalWrite|verbs.RelaxedOrdering) != 0:
		return nil, refuse(syscall.EINVAL, "register with unknown rights %#x", access)
	case access&(verbs.RemoteWrite|verbs.RemoteAtomic) != 0 && access&verbs.LocalWrite == 0:
		return nil, refuse(syscall.EINVAL, "register: remote writes and atomics need LocalWrite")
	case limit > 0 && h.locked+pinned > limit:
		return nil, refuse(syscall.ENOMEM, "register %d bytes: %d of the locked-memory limit of %d are in use", size, h.locked, limit)
	case unpinnable != nil:
		return nil, refuse(syscall.EFAULT, "register %d bytes with rights %#x: the pages cannot be pinned", size, access)
	}
	o, err := d.newObject(kindMR, pinned)
	if err != nil {
		return nil, err
	}
	r := &region{object: o, data: buf, iova: iova, access: access}
	for r.key == 0 || d.regions[r.key] != nil {
		f.serial++
		r.key = f.serial << 8
	}
	d.regions[r.key] = r
	return r, nil
}

func (r *region) LKey() uint32 { return r.key }
func (r *region) RKey() uint32 { return r.key | remoteBit }

func (r *region) Close() error {
	return r.closeWith(func() {
		delete(r.device.regions, r.key)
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
	if need&remoteRights == 0 && d.adapter.traits.realLocalAddresses {
		offset = s.address - uint64(word.Address(r.data))
	}
	if offset > size || uint64(s.length) > size-offset {
		return nil, false
	}
	return r.data[offset:][:s.length], true
}

// LockedMemoryLimit decides how long receive queues are. A host without a limit says 0, for
// unknown, so that its workers stay small.
func (d *device) LockedMemoryLimit() uint64 { return uint64(d.adapter.host.desc.LockedMemory) }
