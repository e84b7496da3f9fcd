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

// MapWindow maps size bytes of a peer's file. It keeps neither descriptor.
func MapWindow(f *os.File, size uint64, write bool, g Guard) (*Window, error) {
	page, offset := os.Getpagesize(), int(g.Index)*8
	if g.Live == 0 {
		return nil, fmt.Errorf("%w: a guard of 0 could not be revoked", ucs.ErrInvalid)
	}
	if err := errors.Join(Check(f, size), Check(g.Table, uint64(offset)+8)); err != nil {
		return nil, err
	}
	end := (int(size) + page - 1) &^ (page - 1)
	// Inaccessible at first, so that it is not charged as private memory.
	span, err := mapAt(nil, end+page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, -1, 0)
	if err != nil {
		return nil, err
	}
	data, err := mapAt(span, int(size), protection(write), unix.MAP_SHARED, int(f.Fd()), 0)
	if err == nil {
		_, err = mapAt(span[end:], page, unix.PROT_READ, unix.MAP_SHARED, int(g.Table.Fd()), int64(offset&^(page-1)))
	}
	if err != nil {
		return nil, errors.Join(err, Unmap(span))
	}
	return &Window{span: span, Mapping: &uct.Mapping{Data: data, Guard: word.At64(span[end+offset%page:]), Live: g.Live}}, nil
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
