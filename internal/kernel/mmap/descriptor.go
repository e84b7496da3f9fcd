package mmap

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
)

// descriptor is what the kernel tells of an open regular file.
type descriptor struct {
	fd, flags, seals int
	stat             unix.Stat_t
	fs               unix.Statfs_t
}

func inspect(fd int) (*descriptor, error) {
	d := &descriptor{fd: fd}
	var err error
	d.flags, err = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err = errors.Join(err, unix.Fstat(fd, &d.stat), unix.Fstatfs(fd, &d.fs)); err != nil {
		return nil, Limit("examine the file", err)
	}
	if d.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, fmt.Errorf("%w: it is not a regular file or a memfd", ucs.ErrInvalid)
	}
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err == nil { // few file systems have any
		d.seals = seals
	}
	return d, nil
}

func (d *descriptor) mode() int { return d.flags & unix.O_ACCMODE }

func (d *descriptor) sealedAgainstWrites() bool {
	return d.seals&(unix.F_SEAL_WRITE|unix.F_SEAL_FUTURE_WRITE) != 0
}

func (d *descriptor) writable() bool { return d.mode() == unix.O_RDWR && !d.sealedAgainstWrites() }

func (d *descriptor) huge() bool { return d.fs.Type == unix.HUGETLBFS_MAGIC }

// pageSize is the unit in which the file is mapped.
func (d *descriptor) pageSize() int {
	if d.huge() {
		return int(d.fs.Bsize)
	}
	return os.Getpagesize()
}

// forPeers opens the file anew, so that peers share no position, flags or locks with the
// program. If that is denied, a duplicate serves, provided that it has no further right.
func (d *descriptor) forPeers(write bool) (*os.File, error) {
	mode := unix.O_RDWR
	if !write {
		mode = unix.O_RDONLY
		if err := d.barWriters(); err != nil {
			return nil, err
		}
	}
	fd, err := reopen(d.fd, mode)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, os.ErrPermission) {
		if d.mode() != mode {
			return nil, fmt.Errorf("%w: peers need a read-only descriptor, and the file cannot be reopened through /proc (%w); "+
				"open it read-only", ucs.ErrAccess, err)
		}
		fd, err = unix.FcntlInt(uintptr(d.fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		return nil, Limit("reopen the file", err)
	}
	return os.NewFile(uintptr(fd), "registered file"), nil
}

// barWriters keeps other users from reopening a read-only descriptor to write. That takes only
// the file's own permissions, not its folder's, and a new memfd has all of them.
func (d *descriptor) barWriters() error {
	const fixedSize, strangers = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW, unix.S_IWGRP | unix.S_IWOTH
	switch permissions := d.stat.Mode &^ unix.S_IFMT; {
	case permissions&strangers == 0, d.fs.Flags&unix.ST_RDONLY != 0, d.sealedAgainstWrites() && d.seals&fixedSize == fixedSize:
	case d.stat.Nlink == 0 && unix.Fchmod(d.fd, permissions&^strangers) == nil:
	case permissions&unix.S_IWOTH != 0:
		return fmt.Errorf("%w: the file's mode is %#o, so any peer could reopen it to write; "+
			"have its owner take that permission from others (chmod o-w)", ucs.ErrAccess, permissions)
	}
	return nil
}

// reopen returns a new descriptor of the file that fd is open on, even if that has no name.
func reopen(fd, mode int) (int, error) {
	for {
		if opened, err := unix.Open(fmt.Sprint("/proc/self/fd/", fd), mode|unix.O_CLOEXEC, 0); !errors.Is(err, unix.EINTR) {
			return opened, err
		}
	}
}
