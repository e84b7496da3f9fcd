package rma

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Import is the request that makes a [Remote] of a key.
type Import struct {
	core.Request
	// Result is the region, once the request has succeeded.
	Result *Remote

	link  list.Link[*Import]
	entry core.Entry
	asked bool // [Remote.askForKeys] has run
	// again is set if the region is in use, and gets keys for new lanes.
	again bool
}

var (
	errNoKey = errors.New("the owner did not register the region with this transport; a whole Alloc suits all")
	// errNotMappable is errNoKey on a lane that maps.
	errNotMappable = errors.New("memory from Register is not mapped, even inside an Alloc or a file; " +
		"have the owner export the whole Alloc or RegisterFile, or give each part an Alloc or a file of its own")
)

// StartImport starts to import a key of a ucxgo peer.
func StartImport(ce *core.Endpoint, packed []byte) (core.Handle, error) {
	key, err := wire.ParseCopy(packed, wire.ParseKey)
	if !ce.Can(core.BoundedKeys) {
		err = fmt.Errorf("%w: the peer is C UCX; use ImportC", ucs.ErrInvalid)
	} else if err == nil && key.Context != ce.Peer().Context {
		err = fmt.Errorf("%w: the key is not from the context of this endpoint's peer", ucs.ErrInvalid)
	}
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	if err == nil {
		err = ce.Usable()
	}
	if err != nil {
		return core.Handle{}, ce.Wrap("import", err)
	}
	i := Of(ce).newImport(key)
	i.enqueue()
	ce.PostPending()
	return i.Handle(), nil
}

func (e *Endpoint) newImport(key *wire.Key) *Import {
	r := e.newRemote(key)
	r.paths = make([]*path, 0, len(e.core.Lanes()))
	return r.startImport()
}

func (r *Remote) startImport() *Import {
	e, i := r.endpoint, &Import{Result: r}
	e.worker.core.Start(&i.Request, i, "import", e.core)
	r.importing = i
	e.imports.Push(&i.link, i)
	e.core.Watch()
	return i
}

// enqueue puts the import with the emulated operations, as a transport may have to ask the peer.
func (i *Import) enqueue() { i.Result.endpoint.emulated.Push(&i.entry, i) }

// Post implements [core.Work].
func (i *Import) Post(*core.Budget) error {
	if !i.Result.postImports() {
		return uct.ErrBusy
	}
	return nil
}

// Posted implements [core.Work].
func (i *Import) Posted(err error) {
	if err != nil {
		i.end(err)
		return
	}
	i.Result.endImportIfAnswered()
}

// postImports starts the import on each lane that it has not been to, and reports whether
// none is left.
func (r *Remote) postImports() bool {
	for _, l := range r.endpoint.core.Lanes()[len(r.paths):] {
		p := r.newPath(l)
		if errors.Is(p.err, uct.ErrBusy) {
			return false
		}
		r.paths = append(r.paths, p)
	}
	return true
}

// newPath starts the import on a lane, which may be nil.
func (r *Remote) newPath(l *core.Lane) *path {
	p := &path{remote: r, err: errNoKey}
	if l == nil {
		return p
	}
	packed, ok := r.key.For(l.RemoteDomain)
	if importer := l.Importer(); ok && importer != nil {
		p.open(importer, packed)
	} else if r.key.OnRequest.Has(l.RemoteDomain) {
		p.err = errNotAsked
	} else if l.Iface.Caps.Mapped && len(r.key.File.Key) == 0 {
		p.err = errNotMappable
	}
	return p
}

// open starts a lane's import of its part of the key.
func (p *path) open(importer uct.Importer, packed []byte) {
	r := p.remote
	key, done, err := importer.Import(uct.RemoteRegion{Base: r.base, Length: r.length, Access: r.access, Key: packed}, p)
	p.key, p.err, p.pending = key, err, err == nil && !done
}

// Complete implements [uct.Completion].
func (p *path) Complete(err error) {
	p.err, p.pending = err, false
	e := p.remote.endpoint
	e.core.Heard()
	e.worker.core.Later(p.remote.endImportIfAnswered)
}

func (r *Remote) awaitsPaths() bool {
	return slices.ContainsFunc(r.paths, func(p *path) bool { return p.pending })
}

func (r *Remote) endImportIfAnswered() {
	i := r.importing
	if i == nil || r.endpoint.core.Err() != nil || r.endpoint.core.Repairing() || i.entry.Listed() || r.awaitsPaths() {
		return
	}
	err := r.checkPaths()
	if err == nil {
		if asked := r.askForKeys(); asked {
			return
		}
		r.useRoute()
	} else if r.internal && errors.Is(err, ucs.ErrLimit) {
		r.endpoint.cache.forget(r) // so that the next message tries again
	}
	i.end(err)
}

// useRoute follows the opening of the paths.
func (r *Remote) useRoute() {
	r.route = r.endpoint.routeTo(r)
	if !r.closed && !r.revoked {
		r.publishMappings()
		r.findDirectPath()
	}
}

// checkPaths returns the refusal of a lane that fails the whole import. A limit does: it
// may pass, and the region would keep its worse paths for good.
func (r *Remote) checkPaths() error {
	for index := range r.paths {
		switch p := r.paths[index]; {
		case errors.Is(p.err, ucs.ErrAccess), errors.Is(p.err, ucs.ErrPeerFailed), errors.Is(p.err, ucs.ErrLimit):
			return p.err
		case p.err == nil && r.endpoint.core.Lanes()[index].Iface.Caps.Mapped:
			if m, ok := p.key.(uct.MappedKey); !ok || uint64(len(m.Mapping().Data)) < r.length {
				p.err = errors.New("the transport did not map the region")
			}
		}
	}
	return nil
}

// publishMappings lets the mappings that serve every operation be used with no lock.
func (r *Remote) publishMappings() {
	if lane, ok := r.route.mappedTransfers(); ok {
		r.countMappedOn(lane)
		r.mappedTransfers.Store(r.mappingOn(lane))
	}
	if lane, ok := r.route.mappedAtomics(); ok {
		r.countMappedOn(lane)
		r.mappedAtomics.Store(r.mappingOn(lane))
	}
}

// countMappedOn sets the counters only once, as they are read without the lock.
func (r *Remote) countMappedOn(lane int) {
	if r.traffic == nil {
		t := r.endpoint.core.Lanes()[lane].RMATraffic()
		r.traffic, r.partTraffic = t.LockFree(), &t.Parts
	}
}

func (i *Import) end(err error) {
	i.Result.importing = nil
	if i.again {
		i.Result.endImportAgain(err)
	} else if err != nil {
		i.Result.close()
	}
	i.entry.Leave()
	i.link.Leave()
	i.Complete(err)
}

// GiveUp implements [core.Operation].
func (i *Import) GiveUp(ctx context.Context) { i.end(ctx.Err()) }

// Recycle implements [core.Operation].
func (*Import) Recycle() {}
