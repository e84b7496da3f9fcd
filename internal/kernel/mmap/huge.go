package mmap

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// minHugePages bounds what rounding up to whole huge pages adds, to a quarter.
const minHugePages = 4

// hugePage is the size of a transparent huge page: what one page of page table entries maps.
func hugePage() int { return os.Getpagesize() / 8 * os.Getpagesize() }

func roundUp(size, unit int) int { return (size + unit - 1) / unit * unit }

// AllocToPin is [Alloc] for memory that a device is about to pin. If it is large, it is
// filled at once with huge pages, as far as the kernel has them.
func AllocToPin(size int, peerWrite bool) (*Shared, error) {
	if size < minHugePages*hugePage() || !mayLock(size) {
		return Alloc(size, peerWrite)
	}
	return allocWith((*Shared).mapHuge, size, peerWrite)
}

// mayLock is false if pinning size bytes must fail, so that filling them would be in vain.
func mayLock(size int) bool {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && uint64(size) <= limit.Cur {
		return true
	}
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	return err == nil && caps[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0
}

// mapHuge maps the file at the start of a huge page. The file ends with a whole one too,
// since a registration has one page size, which is that of its smallest.
func (s *Shared) mapHuge(size int) error {
	huge := hugePage()
	whole := roundUp(size, huge)
	if err := s.resize(whole); err != nil {
		return err
	}
	room, err := mapAt(nil, whole+huge, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE, -1, 0)
	if err != nil {
		return err
	}
	start := int(-word.Address(room) % uintptr(huge))
	data, err := mapAt(room[start:], whole, protection(true), unix.MAP_SHARED, int(s.File.Fd()), 0)
	if err != nil {
		return errors.Join(err, Unmap(room))
	}
	fillHuge(data)
	s.Data = data[:size:size]
	return errors.Join(Unmap(room[:start]), Unmap(room[start+roundUp(size, os.Getpagesize()):]))
}

// fillHuge asks in two ways. The advice counts only where shmem_enabled allows it, which by
// default it does not. Collapsing needs Linux 6.1, and a page to start from.
func fillHuge(data []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // small pages work too
	for huge := hugePage(); len(data) > 0; data = data[huge:] {
		data[0] = 0
		err := unix.Madvise(data[:huge], unix.MADV_COLLAPSE)
		if errors.Is(err, unix.EAGAIN) { // the kernel held a page for a moment
			err = unix.Madvise(data[:huge], unix.MADV_COLLAPSE)
		}
		if err != nil {
			return
		}
	}
}
