package mmap

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Window is a peer's region and, behind it, the page that holds its guard.
// It ends with [Quarantine.RetireWindow].
type Window struct {
	Mapping *uct.Mapping
	span    []byte // nil once retired
}

// Guard locates a region's guard word.
type Guard struct {
	Table *os.File
	Index uint32 // in words
	Live  uint64 // not 0
}

// MapWindow maps the first size bytes of a peer's file after a [Check]. It keeps neither descriptor.
func MapWindow(f *os.File, size uint64, write bool, g Guard) (*Window, error) {
	if err := Check(f, size); err != nil {
		return nil, err
	}
	return mapWindow(f, pagesAround(0, int(size), os.Getpagesize()), write, g)
}

// MapFileWindow is MapWindow for any range of any regular file, which need not hold it.
func MapFileWindow(f *os.File, offset, size uint64, write bool, g Guard) (*Window, error) {
	if offset > maxFileEnd || size == 0 || size > maxFileEnd-offset {
		return nil, fmt.Errorf("%w: no file has %d bytes at offset %d", ucs.ErrInvalid, size, offset)
	}
	file, err := inspect(int(f.Fd()))
	if err != nil {
		return nil, err
	}
	w, err := mapWindow(f, pagesAround(int64(offset), int(size), file.pageSize()), write, g)
	if err == nil {
		w.Mapping.MayFault = Check(f, offset+size) != nil
	}
	return w, err
}

func mapWindow(f *os.File, p pages, write bool, g Guard) (*Window, error) {
	page, offset := os.Getpagesize(), int(g.Index)*8
	if g.Live == 0 {
		return nil, fmt.Errorf("%w: a guard of 0 could not be revoked", ucs.ErrInvalid)
	}
	if err := Check(g.Table, uint64(offset)+8); err != nil {
		return nil, err
	}
	end := p.length + p.pageSize - page // huge pages need room to be aligned
	// Inaccessible at first, so that it is not charged as private memory.
	span, err := mapAt(nil, end+page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, -1, 0)
	if err != nil {
		return nil, err
	}
	aligned := span[-word.Address(span)&uintptr(p.pageSize-1):]
	// It is for the owner to reserve huge pages.
	mapped, err := mapAt(aligned, p.length, protection(write), unix.MAP_SHARED|unix.MAP_NORESERVE, int(f.Fd()), p.start)
	if err == nil {
		_, err = mapAt(span[end:], page, unix.PROT_READ, unix.MAP_SHARED, int(g.Table.Fd()), int64(offset&^(page-1)))
	}
	if err != nil {
		return nil, errors.Join(err, Unmap(span))
	}
	return &Window{span: span, Mapping: &uct.Mapping{Data: p.within(mapped), Guard: word.At64(span[end+offset%page:]), Live: g.Live}}, nil
}

// cut blanks the guard first, so that whoever reads blank data finds the
// mapping invalid afterwards.
func cut(span []byte) error {
	page := os.Getpagesize()
	if _, err := blank(span[len(span)-page:], page); err != nil {
		return err
	}
	_, err := blank(span, len(span))
	return err
}
