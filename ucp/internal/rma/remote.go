package rma

import (
	"fmt"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Remote is a peer's region, as one endpoint reaches it. It is ucp.Remote.
type Remote struct {
	// These are set while the CPU can do all transfers, or all atomics, with no lock.
	mappedTransfers, mappedAtomics atomic.Pointer[uct.Mapping]
	traffic                        *word.Tally // the endpoint's, once either is set

	// Fixed.
	endpoint     *Endpoint
	worker       *core.Worker
	base, length uint64
	access       uct.Access
	key          *wire.Key
	// internal is set if it was imported for a rendezvous, and is unknown to the program.
	internal bool

	paths     []*path // by lane
	direct    directPath
	route     *route  // nil until the import has ended
	importing *Import // until then
	users     int     // operations in flight that have one of its keys
	closed    bool
	// revoked is set once the owner's device has refused the region's key.
	revoked bool
	// lostAt is the number of the poll in which a mapping was first found invalid, plus 1.
	lostAt uint64
	// partTraffic is to [Remote.CopyPart] what traffic is to puts and gets.
	partTraffic *stats.Traffic
}

// path is a region on one lane, and the [uct.Completion] of its import there.
type path struct {
	remote  *Remote
	key     uct.RemoteKey
	err     error // why the lane cannot serve the region
	pending bool
	asked   bool // the owner has yet to answer a request for the key
}

var errRevoked = fmt.Errorf("%w: the owner has closed the region", ucs.ErrRevoked)

func (e *Endpoint) newRemote(k *wire.Key) *Remote {
	r := &Remote{endpoint: e, worker: e.worker.core, base: k.Base, length: k.Length, access: k.Access, key: k}
	if e.remotes == nil {
		e.remotes = map[*Remote]struct{}{}
	}
	e.remotes[r] = struct{}{}
	return r
}

// Len returns the size of the region. Like Access, it needs no lock.
func (r *Remote) Len() uint64 { return r.length }

// Access returns the rights that the owner gave the region.
func (r *Remote) Access() uct.Access { return r.access }

// Close releases the import.
func (r *Remote) Close() {
	w := r.worker
	w.Lock()
	defer w.Unlock()
	r.close()
}

// close refuses new operations. The keys stay open while a transport uses them.
func (r *Remote) close() {
	r.closed = true
	r.unpublish()
	if r.users == 0 {
		r.closeKeys()
	}
}

// releaseKey undoes r.users++.
func (r *Remote) releaseKey() {
	r.users--
	if r.users == 0 && r.closed {
		r.closeKeys()
	}
}

// unpublish must come before the keys are closed: an access without the lock that overlaps
// it finds out by looking again afterwards.
func (r *Remote) unpublish() {
	r.direct = directPath{}
	r.mappedTransfers.Store(nil)
	r.mappedAtomics.Store(nil)
}

func (r *Remote) closeKeys() {
	r.unpublish()
	for _, p := range r.paths {
		p.closeKey()
	}
	r.paths = nil
	delete(r.endpoint.remotes, r)
}

func (p *path) closeKey() {
	if p.key == nil {
		return
	}
	if err := p.key.Close(); err != nil {
		p.remote.worker.Log.Warn("closing an imported key", zap.Error(err))
	}
}

// oneSided reports whether the program can use r without the peer's software.
func (r *Remote) oneSided() bool {
	return r.route != nil && !r.internal && slices.ContainsFunc(r.paths, func(p *path) bool { return p.err == nil })
}

// permits reports whether the region has the rights and holds the range. It needs no lock.
func (r *Remote) permits(need uct.Access, offset uint64, size int) bool {
	return r.access&need == need && offset <= r.length && uint64(size) <= r.length-offset
}

var errRemoteClosed = fmt.Errorf("the imported region was %w", ucs.ErrClosed)

// check says why an operation cannot start.
func (r *Remote) check(need uct.Access, offset uint64, size int) error {
	switch missing := need &^ r.access; {
	case r.closed:
		return errRemoteClosed
	case r.permits(need, offset, size):
		if r.revoked && size > 0 {
			return errRevoked
		}
		return nil
	case missing&uct.RemoteWrite != 0:
		return fmt.Errorf("%w: the region lacks RemoteWrite", ucs.ErrAccess)
	case missing != 0:
		return fmt.Errorf("%w: the region lacks RemoteRead", ucs.ErrAccess)
	}
	return fmt.Errorf("%w: %d bytes at offset %d do not fit a region of %d", ucs.ErrAccess, size, offset, r.length)
}

func (r *Remote) mappingOn(lane int) *uct.Mapping { return r.paths[lane].key.(uct.MappedKey).Mapping() }

// lost is what Post returns for a mapping that is no longer valid. The peer's death ends
// a mapping too, and its transport reports that when polled. So the region counts as
// revoked only if the endpoint has survived a whole poll.
func (r *Remote) lost() error {
	w := r.worker
	if r.lostAt == 0 {
		r.lostAt = w.Polls() + 1
	}
	if w.Polls() < r.lostAt {
		w.KeepPolling()
		return uct.ErrBusy
	}
	return errRevoked
}
