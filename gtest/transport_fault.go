package gtest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// pages returns a private mapping of whole pages, whose protection a test may change.
func (f *fixture) pages(size int, access uct.Access) uct.Region {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	f.NoError(err)
	f.atEnd("a mapping", func() error { return unix.Munmap(data) })
	return uct.Region{Data: data, Base: randomBase(data), Access: access}
}

// spoilers lists each direction with a protection of its local buffer that stops it.
var spoilers = []struct {
	name       string
	move       direction
	protection int
}{
	{"Put", uct.TransferEndpoint.Put, unix.PROT_NONE},
	{"Get", uct.TransferEndpoint.Get, unix.PROT_READ},
}

// checkBadBuffer moves bytes from memory that cannot be read, and to memory that
// cannot be written. A transport that lets the fault through ends the test's process.
func checkBadBuffer(f *fixture) {
	caps, page := f.caps.Transfer, os.Getpagesize()
	limit := min(caps.Max, 4*page)
	f.eachRemote(limit, readWrite, func(r *remote, target *region) {
		for _, s := range spoilers {
			local := f.pages(5*page, 0).Data
			f.NoError(unix.Mprotect(local[4*page:], s.protection))
			for _, size := range sizesUpTo(limit) {
				if caps.NeedsKey && size > caps.MaxCopy {
					break
				}
				t := uct.Transfer{Local: local[4*page+1-size:][:size], Address: r.Base} // only its last byte is bad
				f.ErrorIs(r.do(s.name, r.transfer(s.move, t), nil), ucs.ErrAccess, "%s of %d bytes", s.name, size)
			}
			r.works()
			r.conn.exchange()

			for _, size := range []int{min(8, limit), limit} {
				f.checkSpoiledKey(target, s.move, s.protection, size)
			}
		}
	})
}

// checkSpoiledKey protects a local buffer after it was registered.
func (f *fixture) checkSpoiledKey(target *region, move direction, protection, size int) {
	local := f.a.register(f.pages(size, 0))
	if local == nil {
		return
	}
	a, b := f.connect()
	a.mayFail, b.mayFail = true, true
	r := a.mustImport(target)
	f.NoError(unix.Mprotect(local.Data, protection))
	f.pinnedOrRefused(r, use{"a transfer", r.transfer(move, uct.Transfer{Local: local.Data, LocalKey: local.reg, Address: r.Base})})
}

// checkBadRegion protects a region before it is registered, and afterwards.
func checkBadRegion(f *fixture) {
	readOnly := f.pages(64, readWrite)
	f.NoError(unix.Mprotect(readOnly.Data, unix.PROT_READ))
	reg, err := f.b.resource.Domain.Register(readOnly)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		f.t.Skip("the domain serves no private mappings")
	case err != nil:
		f.ErrorIs(err, ucs.ErrAccess, "registering read-only memory for writes")
	default:
		f.atEnd("a registration", func() error { return reg.Close(f.pair.Timeout) })
		a, _ := f.connect()
		r := a.mustImport(&region{readOnly, f, reg})
		for _, u := range r.uses() {
			err := r.do(u.name, u.start, nil)
			if u.name == "Get" {
				f.NoError(err, "Get from read-only memory")
			} else {
				f.ErrorIs(err, ucs.ErrAccess, "%s on read-only memory", u.name)
			}
		}
		a.exchange()
	}

	// A refusal may end the endpoint, so each use gets its own.
	for i := 0; ; i++ {
		a, b := f.connect()
		a.mayFail, b.mayFail = true, true
		target := f.b.register(f.pages(64, readWrite))
		f.NotNil(target, "the domain serves only some private mappings")
		r := a.mustImport(target)
		uses := r.uses()
		if i == len(uses) {
			return
		}
		f.NoError(unix.Mprotect(target.Data, unix.PROT_NONE))
		f.pinnedOrRefused(r, uses[i])
	}
}

// pinnedOrRefused uses memory that has gone bad under its registration. An adapter
// has pinned the pages, and does not notice.
func (f *fixture) pinnedOrRefused(r *remote, u use) {
	err := r.do(u.name, u.start, nil)
	if err != nil || !f.caps.Transfer.NeedsKey {
		f.ErrorIs(err, ucs.ErrAccess, "%s on memory that has gone bad", u.name)
	}
}
