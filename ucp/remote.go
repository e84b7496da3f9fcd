package ucp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Remote is a peer's [Memory], as one endpoint reaches it.
type Remote struct {
	// Set while the CPU can do all transfers, or all atomics, with no lock.
	mappedTransfers, mappedAtomics atomic.Pointer[uct.Mapping]
	tally                          *word.Tally // the endpoint's, once either is set

	endpoint     *Endpoint
	base, length uint64
	access       Access

	// Under the worker's lock.
	key       *wire.Key
	paths     []path // by lane
	route     *route // nil until the import has ended
	importing *op
	users     int // fragments in flight
	closed    bool
	cached    bool // imported for messages, and unknown to the user
}

// path is a region on one lane, and the [uct.Completion] of its import.
type path struct {
	remote  *Remote
	key     uct.RemoteKey
	err     error // why the lane cannot serve the region
	pending bool
}

var errNoKey = errors.New("the owner did not register the region with this transport; memory from Alloc suits all")

// Import takes the [Memory.Export] of a region of the peer's context. It may need
// the peer to be running; native operations on the result do not.
func (e *Endpoint) Import(ctx context.Context, key []byte) (*Remote, error) {
	future, err := e.StartImport(key)
	if err != nil {
		return nil, err
	}
	return future.Wait(ctx)
}

// StartImport starts an [Endpoint.Import].
func (e *Endpoint) StartImport(key []byte) (Future[*Remote], error) {
	k, err := wire.ParseCopy(key, wire.ParseKey)
	if e.foreign {
		err = fmt.Errorf("%w: the peer is C UCX; use ImportC", ucs.ErrInvalid)
	} else if err == nil && k.Context != e.peerContext {
		err = fmt.Errorf("%w: the key is not from the context of this endpoint's peer", ucs.ErrInvalid)
	}
	w := e.worker
	w.mu.Lock()
	defer w.unlock()
	if err == nil {
		err = e.usable()
	}
	if err != nil {
		return Future[*Remote]{}, e.wrap("import", err)
	}
	o := e.newImport(k)
	e.pump()
	return Future[*Remote]{request: o.request()}, nil
}

func (e *Endpoint) newRemote(k *wire.Key) *Remote {
	r := &Remote{endpoint: e, base: k.Base, length: k.Length, access: k.Access, key: k}
	if e.remotes == nil {
		e.remotes = map[*Remote]struct{}{}
	}
	e.remotes[r] = struct{}{}
	return r
}

func (e *Endpoint) newImport(k *wire.Key) *op {
	r := e.newRemote(k)
	o := e.worker.newOp(e, kindImport, "import")
	o.result.remote, r.importing = r, o
	r.paths = make([]path, 0, len(e.lanes))
	e.setups.push(&o.order, o)
	e.software.push(&o.turn, o)
	e.watch()
	e.schedule()
	return o
}

// postImports starts the import on each lane, and reports whether all have begun.
func (r *Remote) postImports() bool {
	for _, l := range r.endpoint.lanes[len(r.paths):] {
		r.paths = append(r.paths, path{remote: r, err: errNoKey})
		p := &r.paths[len(r.paths)-1]
		if l == nil || !l.local.Caps.HasRMA() {
			continue
		}
		packed, ok := r.key.For(l.remoteDomain)
		if !ok {
			continue
		}
		key, done, err := l.importer.Import(uct.RemoteRegion{Base: r.base, Length: r.length, Access: r.access, Key: packed}, p)
		if errors.Is(err, uct.ErrBusy) {
			r.paths = r.paths[:len(r.paths)-1]
			return false
		}
		p.key, p.err, p.pending = key, err, err == nil && !done
	}
	return true
}

// Complete implements [uct.Completion].
func (p *path) Complete(err error) {
	p.err, p.pending = err, false
	e := p.remote.endpoint
	e.heard = true
	e.worker.later(p.remote.endImport)
}

// endImport finishes the import if every lane has answered.
func (r *Remote) endImport() {
	o := r.importing
	if o == nil || r.endpoint.err != nil || o.turn.list != nil ||
		slices.ContainsFunc(r.paths, func(p path) bool { return p.pending }) {
		return
	}
	for i := range r.paths {
		switch p := &r.paths[i]; {
		case errors.Is(p.err, ucs.ErrAccess), errors.Is(p.err, ucs.ErrPeerFailed):
			o.abandon(p.err)
			return
		case errors.Is(p.err, ucs.ErrLimit): // it may pass, and a worse path would stay
			if r.cached {
				r.endpoint.mail.regions.forget(r)
			}
			o.abandon(p.err)
			return
		case p.err == nil && r.endpoint.lanes[i].local.Caps.Mapped:
			if m, ok := p.key.(uct.MappedKey); !ok || uint64(len(m.Mapping().Data)) < r.length {
				p.err = errors.New("the transport did not map the region")
			}
		}
	}
	r.importing, r.route = nil, r.endpoint.routeTo(r)
	if lane, ok := r.route.mappedTransfers(); ok {
		r.publish(&r.mappedTransfers, lane)
	}
	if lane, ok := r.route.mappedAtomics(); ok {
		r.publish(&r.mappedAtomics, lane)
	}
	o.step()
}

// publish lets a lane's mapping be used with no lock.
func (r *Remote) publish(as *atomic.Pointer[uct.Mapping], lane int) {
	e := r.endpoint
	if e.unlocked == nil {
		e.unlocked = new(word.Tally)
	}
	r.tally = e.unlocked
	as.Store(r.mapping(lane))
}

func (r *Remote) mapping(lane int) *uct.Mapping { return r.paths[lane].key.(uct.MappedKey).Mapping() }

// native reports whether any operation on r works without the peer's software.
func (r *Remote) native() bool {
	return r.route != nil && !r.cached && slices.ContainsFunc(r.paths, func(p path) bool { return p.err == nil })
}

// Len returns the size of the region in bytes.
func (r *Remote) Len() uint64 { return r.length }

// Access returns the rights that the owner gave the region, also once it is closed.
func (r *Remote) Access() Access { return r.access }

// Close releases the import. Operations that it overlaps may fail with
// ucs.ErrClosed. Closing the endpoint closes its regions too.
func (r *Remote) Close() error {
	w := r.endpoint.worker
	w.mu.Lock()
	defer w.unlock()
	r.shut()
	return nil
}

func (r *Remote) shut() {
	r.closed = true
	r.unmap()
	if r.users == 0 {
		r.closeKeys()
	}
}

// unmap must come before the keys are closed: an access that overlaps finds out
// by looking again afterwards.
func (r *Remote) unmap() {
	r.mappedTransfers.Store(nil)
	r.mappedAtomics.Store(nil)
}

func (r *Remote) closeKeys() {
	r.unmap()
	for _, p := range r.paths {
		if p.key == nil {
			continue
		}
		if err := p.key.Close(); err != nil {
			r.endpoint.worker.context.log.Warn("closing an imported key", zap.Error(err))
		}
	}
	r.paths, r.importing = nil, nil
	delete(r.endpoint.remotes, r)
}

// permits reports whether the region has the rights and holds the range.
func (r *Remote) permits(need Access, offset uint64, size int) bool {
	return r.access&need == need && offset <= r.length && uint64(size) <= r.length-offset
}

// check says why an operation cannot start. The caller holds the worker's lock.
func (r *Remote) check(need Access, offset uint64, size int) error {
	switch missing := need &^ r.access; {
	case r.closed:
		return fmt.Errorf("the imported region was %w", ucs.ErrClosed)
	case missing&RemoteWrite != 0:
		return fmt.Errorf("%w: the region lacks RemoteWrite", ucs.ErrAccess)
	case missing != 0:
		return fmt.Errorf("%w: the region lacks RemoteRead", ucs.ErrAccess)
	case !r.permits(need, offset, size):
		return fmt.Errorf("%w: %d bytes at offset %d do not fit a region of %d", ucs.ErrAccess, size, offset, r.length)
	}
	return nil
}

var errRevoked = fmt.Errorf("%w: the owner has closed the region", ucs.ErrAccess)

// lost says why a mapping is no longer valid. The caller holds the worker's lock,
// and has let the transports report a failure.
func (r *Remote) lost() error {
	if e := r.endpoint; e.err != nil {
		return e.err
	}
	if err := r.check(0, 0, 0); err != nil {
		return err
	}
	return errRevoked
}
