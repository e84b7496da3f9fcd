// Package mmap makes memory that other processes can map, maps theirs, and
// takes both away without making a stale slice fault.
package mmap

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
)

// Shared is memory in a sealed memfd of its own.
type Shared struct {
	Data []byte
	File *os.File
}

// Alloc returns size zero bytes, which take up memory only once touched. Nobody
// can resize the file, and without peerWrite only Data can change it.
func Alloc(size int, peerWrite bool) (*Shared, error) {
	return allocWith((*Shared).mapSmall, size, peerWrite)
}

// allocWith is Alloc with a function that sizes the file and sets Data.
func allocWith(mapFile func(*Shared, int) error, size int, peerWrite bool) (*Shared, error) {
	if size <= 0 {
		return nil, fmt.Errorf("%w: cannot allocate %d bytes", ucs.ErrInvalid, size)
	}
	// The kernel would grant any size, and kill a process when it is touched.
	var host unix.Sysinfo_t
	if unix.Sysinfo(&host) == nil {
		if total := (host.Totalram + host.Totalswap) * uint64(host.Unit); uint64(size) > total {
			return nil, fmt.Errorf("%w: %d bytes is more than this host's %d bytes of memory and swap; allocate less",
				ucs.ErrLimit, size, total)
		}
	}
	fd, err := unix.MemfdCreate("ucxgo", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, Limit("memfd_create", err)
	}
	s := &Shared{File: os.NewFile(uintptr(fd), "memfd:ucxgo")}
	if err := mapFile(s, size); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.seal(peerWrite); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Shared) resize(size int) error {
	return Limit("size shared memory", s.File.Truncate(int64(size)))
}

func (s *Shared) mapSmall(size int) (err error) {
	if err := s.resize(size); err != nil {
		return err
	}
	s.Data, err = mapAt(nil, size, protection(true), unix.MAP_SHARED, int(s.File.Fd()), 0)
	return err
}

func (s *Shared) seal(peerWrite bool) error {
	const fixedSize = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	if !peerWrite {
		if err := s.addSeals(fixedSize | unix.F_SEAL_FUTURE_WRITE); !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	if err := s.addSeals(fixedSize); err != nil || peerWrite {
		return err
	}
	return s.reopenReadOnly()
}

func (s *Shared) addSeals(seals int) error {
	if _, err := unix.FcntlInt(s.File.Fd(), unix.F_ADD_SEALS, seals); err != nil {
		return fmt.Errorf("%w: seal shared memory: %w", ucs.ErrUnsupported, err)
	}
	return nil
}

// reopenReadOnly stands in for the seal against new writers, which came with Linux 5.1. It
// takes the file's permissions away, or any holder of the descriptor could reopen it to write.
func (s *Shared) reopenReadOnly() error {
	fd, err := reopen(int(s.File.Fd()), unix.O_RDONLY)
	if errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("%w: before Linux 5.1, read-only shared memory needs /proc: %w", ucs.ErrUnsupported, err)
	} else if err != nil {
		return Limit("reopen shared memory", err)
	}
	writable := s.File
	s.File = os.NewFile(uintptr(fd), writable.Name())
	return errors.Join(writable.Chmod(0), writable.Close())
}

// Close frees the memory at once, so that a later use of Data faults. Memory
// that users have seen goes to [Quarantine.Retire] instead.
func (s *Shared) Close() error {
	data := s.Data
	s.Data = nil
	return errors.Join(Unmap(data), s.File.Close())
}

// Check verifies that f, which may come from a peer, holds size bytes and
// always will, so that a mapping of them cannot fault.
func Check(f *os.File, size uint64) error {
	fd := f.Fd()
	seals, err := unix.FcntlInt(fd, unix.F_GET_SEALS, 0)
	if err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return fmt.Errorf("%w: shared memory is not a memfd sealed against shrinking", ucs.ErrInvalid)
	}
	// A hole in a file of huge pages faults when the pool is empty.
	var fs unix.Statfs_t
	if err := unix.Fstatfs(int(fd), &fs); err != nil || fs.Type != unix.TMPFS_MAGIC {
		return fmt.Errorf("%w: shared memory is not made of ordinary pages", ucs.ErrInvalid)
	}
	var st unix.Stat_t
	if err := unix.Fstat(int(fd), &st); err != nil || size == 0 || uint64(st.Size) < size {
		return fmt.Errorf("%w: shared memory has %d bytes where %d are wanted", ucs.ErrInvalid, st.Size, size)
	}
	return nil
}

// Map maps the first size bytes of f after a [Check]. The mapping outlives f,
// until [Unmap].
func Map(f *os.File, size int, write bool) ([]byte, error) {
	if err := Check(f, uint64(size)); err != nil {
		return nil, err
	}
	return mapAt(nil, size, protection(write), unix.MAP_SHARED, int(f.Fd()), 0)
}

func protection(write bool) int {
	if write {
		return unix.PROT_READ | unix.PROT_WRITE
	}
	return unix.PROT_READ
}

// blank puts private zero pages in the place of b, or anywhere if b is nil.
func blank(b []byte, size int) ([]byte, error) {
	return mapAt(b, size, protection(true), unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE, -1, 0)
}
