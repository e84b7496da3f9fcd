package rma

import (
	"context"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/uct"
)

// Most puts and gets on an adapter are one piece on one lane, with nothing ahead of them.
// Such a transfer skips the queue and has no fragment: its request is the transport's
// completion. Whatever is unusual about one sends it down the general path.

// directPath is what such a transfer needs of a [Remote], worked out at the import. It is
// zero while there is none.
type directPath struct {
	lane *core.Lane
	key  uct.RemoteKey
	// The largest transfers that it serves, for a buffer inside and outside our regions.
	registered, unregistered directRange
	// puts is false if a put must flush its lane before it ends, as the endpoint has others.
	puts bool
	// maxPost is the largest put that needs no completion.
	maxPost int
}

type directRange struct {
	upTo    int
	traffic *stats.Traffic
	// needsKey is set if the transport needs the local region's registration.
	needsKey bool
}

// findDirectPath follows the choice of r's route.
func (r *Remote) findDirectPath() {
	e := r.endpoint
	r.direct = directPath{}
	first := r.route.registered.Find(1)
	if first == nil || !e.core.Established() {
		return
	}
	l := e.core.Lanes()[first.Lanes[0]]
	caps := &l.Iface.Caps
	if !caps.FaultSafe {
		return
	}
	rangeOf := func(table proto.Table) directRange {
		c := table.Find(1)
		if c == nil || c.Protocol != proto.ZeroCopy && c.Protocol != proto.Staged || !slices.Equal(c.Lanes, []int{l.Index()}) {
			return directRange{}
		}
		return directRange{
			upTo: min(table.Extent(1), caps.Transfer.Max, maxPiece), traffic: e.core.Traffic(trafficOf[c.Protocol]),
			needsKey: caps.Transfer.NeedsKey && c.Protocol != proto.Staged,
		}
	}
	d := &r.direct
	d.lane, d.key, d.puts = l, r.paths[l.Index()].key, !caps.Transfer.Posted || !e.severalLanes
	d.registered, d.unregistered = rangeOf(r.route.registered), rangeOf(r.route.unregistered)
	d.maxPost = min(l.MaxPost(), d.unregistered.upTo, d.registered.upTo, MaxPost)
}

// unobstructed reports whether an operation may go straight to its transport: no fence and
// no other is ahead of it, and the endpoint takes new ones.
func (e *Endpoint) unobstructed() bool { return !e.mustLock.Load() && e.native.Empty() }

// prepare fills in the transport's arguments, and returns the counter of the transfer. It
// returns nil if the direct path cannot serve it. The caller takes a lease on local before
// it releases the lock, or calls this again.
func (r *Remote) prepare(args *uct.Transfer, op Op, offset uint64, local []byte) *stats.Traffic {
	d := &r.direct
	region, serves := r.worker.Leases.RegionForTransfer(local), &d.unregistered
	if region != nil {
		serves = &d.registered
	}
	if len(local) == 0 || len(local) > serves.upTo || op == OpPut && !d.puts {
		return nil
	}
	args.LocalKey = nil
	if serves.needsKey {
		args.LocalKey = region.Registration(d.lane.Iface.DomainNumber)
		if args.LocalKey == nil {
			return nil
		}
	}
	args.Local, args.Key, args.Address = local, d.key, r.base+offset
	return serves.traffic
}

// directTransfer is the request of a transfer on the direct path, and its [uct.Completion].
type directTransfer struct {
	operation
	remote *Remote // nil unless a transport has the transfer
	// unflushed is the lane of a put that the target's CPU may not see when it completes.
	unflushed  core.LaneSet
	epoch      uint64
	completion error
}

// startDirect returns nil if the transfer must take the general path.
func (r *Remote) startDirect(op Op, offset uint64, local []byte, flags uct.Flags) *core.Request {
	e, w := r.endpoint, r.worker
	if r.direct.lane == nil || !e.unobstructed() || !r.permits(op.needs(), offset, len(local)) || w.Usable() != nil {
		return nil
	}
	args, l := &e.worker.args, r.direct.lane
	traffic := r.prepare(args, op, offset, local)
	if traffic == nil {
		return nil
	}
	args.Flags = flags

	t := e.worker.directs.Get()
	t.start(e, t, opNames[op])
	w.Leases.TakeContiguous(&t.Lease, local)
	done, err := l.TransferSafely(op == OpGet, args, t)
	args.Local = nil
	if err != nil { // the general path meets it again, and waits or reports it
		t.Request.Complete(nil)
		t.Release()
		return nil
	}
	traffic.Count(len(local))
	t.unflushed = 0
	if op == OpPut && l.Iface.Caps.Transfer.Posted {
		t.unflushed = l.Set()
	}
	if done {
		e.notePut(t.unflushed)
		t.Request.Complete(nil)
		return &t.Request
	}
	t.remote, t.epoch = r, w.Graces.Epoch()
	r.users++
	e.sequence.started.Push(&t.order, &t.operation)
	return &t.Request
}

// Complete implements [uct.Completion]. It must not call a transport, as closing a key would.
func (t *directTransfer) Complete(err error) {
	if t.remote.closed {
		t.completion = err
		t.endpoint.worker.core.Defer(t)
		return
	}
	t.end(err)
}

// Run implements [core.Task].
func (t *directTransfer) Run() {
	err := t.completion
	t.completion = nil
	t.end(err)
}

func (t *directTransfer) end(err error) {
	if err != nil {
		t.Fail(err)
	}
	t.endpoint.notePut(t.unflushed)
	t.forget()
	t.settle(false)
}

func (*directTransfer) stop() {}

func (t *directTransfer) forget() {
	t.remote.releaseKey()
	t.remote = nil
}

func (t *directTransfer) step() {
	if t.remote == nil {
		t.settle(false)
	}
}

// Lent implements [core.Lender].
func (t *directTransfer) Lent() (since uint64, lent bool) { return t.epoch, t.remote != nil }

// GiveUp implements [core.Operation].
func (t *directTransfer) GiveUp(ctx context.Context) {
	t.Fail(ctx.Err())
	t.Reclaim(ctx, t)
}

// Recycle implements [core.Operation].
func (t *directTransfer) Recycle() { t.endpoint.worker.directs.Put(t) }
