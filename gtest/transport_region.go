package gtest

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/uct"
)

const readWrite = uct.RemoteRead | uct.RemoteWrite

// kind is a kind of memory, which a domain may or may not serve.
type kind string

const (
	heap      kind = "heap"
	shareable kind = "shareable"
)

// region is registered memory.
type region struct {
	uct.Region
	f   *fixture
	reg uct.Registration
}

// allocate returns patterned memory that lasts until the test ends.
func (f *fixture) allocate(k kind, size int, access uct.Access) uct.Region {
	r := uct.Region{Access: access}
	if k == shareable {
		m, err := mmap.Alloc(size, access&uct.RemoteWrite != 0)
		f.NoError(err)
		f.atEnd("shareable memory", m.Close)
		r.Data, r.File = m.Data[:size], m.File
	} else {
		r.Data = make([]byte, 24+size)[24:] // off the start of a page
		var pinner runtime.Pinner
		pinner.Pin(&r.Data[0])
		f.t.Cleanup(pinner.Unpin)
	}
	copy(r.Data, pattern(-1, size))
	r.Base = randomBase(r.Data)
	return r
}

func randomBase(data []byte) uint64 {
	const page = 1 << 31 // as for an adapter
	return (1<<46+rand.Uint64N(1<<46))/page*page + uint64(word.Address(data))%page
}

// register returns nil if the domain does not serve such a region.
func (n *node) register(r uct.Region) *region {
	f := n.f
	reg, err := n.resource.Domain.Register(r)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	f.NoError(err, "registering %d bytes", len(r.Data))
	f.atEnd("a registration", func() error { return reg.Close(f.pair.Timeout) })
	return &region{r, f, reg}
}

func (n *node) expose(k kind, size int, access uct.Access) *region {
	r := n.register(n.f.allocate(k, size, access))
	n.f.NotNil(r, "the domain serves only some %s regions", k)
	return r
}

// eachKind calls check for each kind of memory that node b serves.
func (f *fixture) eachKind(check func(kind)) {
	served := false
	for _, k := range []kind{heap, shareable} {
		if f.b.register(f.allocate(k, 8, readWrite)) != nil {
			f.t.Logf("on %s memory", k)
			served = true
			check(k)
		}
	}
	f.True(served, "the resource claims RMA, but its domain registers no kind of memory")
}

// eachRemote calls check with a region of each kind, imported on a new connection.
func (f *fixture) eachRemote(size int, access uct.Access, check func(*remote, *region)) {
	f.eachKind(func(k kind) {
		a, _ := f.connect()
		target := f.b.expose(k, size, access)
		check(a.mustImport(target), target)
	})
}

func (r *region) describe() uct.RemoteRegion {
	return uct.RemoteRegion{Base: r.Base, Length: uint64(len(r.Data)), Access: r.Access, Key: slices.Clone(r.reg.Key())}
}

func (r *region) revoke() { r.f.NoError(r.reg.Close(r.f.pair.Timeout), "closing a registration") }

// remote is a peer's region, from the start of its import.
type remote struct {
	uct.RemoteRegion
	f        *fixture
	conn     *conn
	key      uct.RemoteKey
	imported *op
}

func (c *conn) startImport(described uct.RemoteRegion) *remote {
	r := &remote{RemoteRegion: described, f: c.f, conn: c}
	importer := as[uct.Importer](c.f, c.ep)
	r.imported = c.start("Import", c.f.both(), func(o uct.Completion) (done bool, err error) {
		c.f.NoError(r.close()) // of an attempt that gave ErrBusy
		r.key, done, err = importer.Import(described, o)
		return done, err
	}, nil)
	c.f.atEnd("a key", r.close)
	return r
}

func (r *remote) awaitImport() error { return r.imported.wait("Import", r.f.both()...) }

func (c *conn) mustImport(target *region) *remote {
	r := c.startImport(target.describe())
	c.f.NoError(r.awaitImport(), "importing a region")
	return r
}

func (r *remote) close() error {
	key := r.key
	if key == nil {
		return nil
	}
	r.key = nil
	if r.imported != nil {
		r.imported.cancelled = true
	}
	return key.Close()
}

func (r *remote) mapping() *uct.Mapping { return as[uct.MappedKey](r.f, r.key).Mapping() }

// start begins an operation with no help from the target.
func (r *remote) start(what string, call starter, finish func()) *op {
	return r.conn.start(what, []*node{r.conn.node}, call, finish)
}

// do performs an operation with no help from the target.
func (r *remote) do(what string, call starter, finish func()) error {
	return r.start(what, call, finish).wait(what+", with only the initiator making progress,", r.conn.node)
}

// publish lets the target's CPU see what has completed.
func (r *remote) publish() {
	if r.f.caps.Transfer.Posted {
		r.conn.flush()
	}
}

// use is an operation on the first bytes of a region.
type use struct {
	name  string
	start starter
}

// uses lists one operation of each sort that the resource and the rights allow.
func (r *remote) uses() (all []use) {
	if transfers(&r.f.caps) {
		local := r.f.localBuffer(min(8, r.f.caps.Transfer.Max))
		clear(local.data)
		t := uct.Transfer{Local: local.data, LocalKey: local.key, Address: r.Base}
		if r.Access&uct.RemoteWrite != 0 {
			all = append(all, use{"Put", r.transfer(uct.TransferEndpoint.Put, t)})
		}
		if r.Access&uct.RemoteRead != 0 {
			all = append(all, use{"Get", r.transfer(uct.TransferEndpoint.Get, t)})
		}
	}
	if claimed := r.f.claimedAtomics(); len(claimed) > 0 && r.Access == readWrite {
		a := claimed[0]
		a.Operand, a.Address = 1, r.Base
		all = append(all, use{"Atomic", r.atomic(&a)})
	}
	return all
}

// works fails the test unless the imported region can be used.
func (r *remote) works() {
	if r.f.caps.Mapped {
		r.f.True(r.mapping().Valid(), "the guard of a live region")
	}
	for _, u := range r.uses() {
		r.f.NoError(r.do(u.name, u.start, nil), u.name)
	}
}
