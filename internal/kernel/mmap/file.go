package mmap

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// maxFileEnd keeps a range from overflowing when it is widened to whole pages.
const maxFileEnd = 1 << 62

// FileRange is a mapped range of a program's file. It ends with [Quarantine.RetireFile].
type FileRange struct {
	Data   []byte
	Offset int64
	// ForPeers is a descriptor with no more rights than peers need to map the file, or nil if
	// they have none.
	ForPeers *os.File

	span []byte // the whole pages around Data
}

// MapFile maps a range of f, writable if f allows that. The result does not depend on f.
func MapFile(f *os.File, offset int64, length int, peers uct.Access) (r *FileRange, err error) {
	conn, unusable := f.SyscallConn()
	if unusable == nil {
		// Unlike Fd, this keeps the descriptor from being closed meanwhile, and leaves its flags alone.
		unusable = conn.Control(func(fd uintptr) { r, err = mapFile(int(fd), offset, length, peers) })
	}
	if unusable != nil {
		return nil, fmt.Errorf("%w: the file is nil or closed", ucs.ErrInvalid)
	}
	return r, err
}

func mapFile(fd int, offset int64, length int, peers uct.Access) (*FileRange, error) {
	f, err := inspect(fd)
	if err != nil {
		return nil, err
	}
	peersWrite := peers&uct.RemoteWrite != 0
	switch size := min(f.stat.Size, maxFileEnd); {
	case offset < 0 || offset > size || int64(length) > size-offset:
		return nil, fmt.Errorf("%w: %d bytes at offset %d do not fit a file of %d", ucs.ErrInvalid, length, offset, f.stat.Size)
	case f.mode() == unix.O_WRONLY || f.flags&unix.O_PATH != 0:
		return nil, fmt.Errorf("%w: the file is not open for reading", ucs.ErrAccess)
	case peersWrite && f.mode() != unix.O_RDWR:
		return nil, fmt.Errorf("%w: RemoteWrite needs a file that is open for writing", ucs.ErrAccess)
	case peersWrite && !f.writable():
		return nil, fmt.Errorf("%w: RemoteWrite needs a memfd that is not sealed against writing", ucs.ErrAccess)
	}

	r := &FileRange{Offset: offset}
	if peers != 0 {
		if r.ForPeers, err = f.forPeers(peersWrite); err != nil {
			return nil, err
		}
		if !f.writable() { // before Linux 6.7, only a read-only descriptor maps a memfd with F_SEAL_WRITE
			fd = int(r.ForPeers.Fd())
		}
	}
	p := pagesAround(offset, length, f.pageSize())
	if r.span, err = mapAt(nil, p.length, protection(f.writable()), unix.MAP_SHARED, fd, p.start); err != nil {
		r.closeFile()
		if f.huge() && errors.Is(err, unix.ENOMEM) {
			err = fmt.Errorf("%w: too few huge pages are free; raise the sysctl vm.nr_hugepages (%w)", ucs.ErrExhausted, unix.ENOMEM)
		}
		return nil, err
	}
	r.Data = p.within(r.span)
	return r, nil
}

func (r *FileRange) closeFile() {
	if r.ForPeers != nil {
		_ = r.ForPeers.Close() // the program learns of a failed write-back from its own Sync
	}
}

// pages are the whole pages of a file around a range.
type pages struct {
	start            int64
	length, pageSize int
	skip, size       int // of the range
}

func pagesAround(offset int64, size, pageSize int) pages {
	skip := int(offset % int64(pageSize))
	return pages{start: offset - int64(skip), length: (skip + size + pageSize - 1) &^ (pageSize - 1), pageSize: pageSize, skip: skip, size: size}
}

// within returns the range, given a mapping of the pages.
func (p pages) within(mapped []byte) []byte { return mapped[p.skip:][:p.size:p.size] }
