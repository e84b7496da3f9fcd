package rma

import (
	"context"
	"errors"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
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
	lane      *core.Lane
	transfers uct.TransferEndpoint
	poster    uct.Poster // nil unless maxPost is above 0
	postLog   *postLog   // nil unless the lane is replaceable
	// runAt is the endpoint's stamp plus 1 while a posted put needs no [Remote.joinRun].
	runAt   uint64
	laneSet core.LaneSet
	domain  uint8
	// args is passed to the transport. Its Key stays.
	args uct.Transfer
	// What it serves for a buffer inside and outside our regions.
	registered, unregistered directRange
	// maxPost is the largest put that needs no completion.
	maxPost int
	atomics atomicPosts
}

type directRange struct {
	// upTo is the largest put and the largest get. It is 0 without the right. It is also 0 for
	// a put that must flush its lane before it ends, as the endpoint has others.
	upTo    [2]int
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
	if l.SafeTransfers() == nil {
		return
	}
	d := &r.direct
	d.lane, d.laneSet, d.args.Key = l, l.Set(), r.paths[l.Index()].key
	d.transfers, d.domain = l.SafeTransfers(), l.Iface.DomainNumber
	d.poster, d.postLog = e.posterOf(l)
	d.atomics = r.findAtomicPosts()
	if d.poster != nil && r.access&uct.RemoteWrite != 0 {
		d.maxPost = min(d.poster.MaxPost(), maxDirectPost)
	}
	rangeOf := func(table proto.Table) (serves directRange) {
		c := table.Find(1)
		if c == nil || c.Protocol != proto.ZeroCopy && c.Protocol != proto.Staged || !slices.Equal(c.Lanes, []int{l.Index()}) {
			d.maxPost = 0
			return serves
		}
		upTo := min(table.Extent(1), caps.Transfer.Max, maxPiece)
		if l.Copier() != nil {
			upTo = min(upTo, core.MaxContendedCopy)
		}
		d.maxPost = min(d.maxPost, upTo)
		if r.access&uct.RemoteRead != 0 {
			serves.upTo[OpGet] = upTo
		}
		if r.access&uct.RemoteWrite != 0 && (!caps.Transfer.Posted || !e.severalLanes) {
			serves.upTo[OpPut] = upTo
		}
		serves.traffic = &l.RMATraffic().ByProtocol[trafficOf[c.Protocol]]
		serves.needsKey = caps.Transfer.NeedsKey && c.Protocol != proto.Staged
		return serves
	}
	d.registered, d.unregistered = rangeOf(r.route.registered), rangeOf(r.route.unregistered)
}

// rangeIn returns what the path serves for a buffer in region, which may be nil.
func (d *directPath) rangeIn(region *mem.Region) *directRange {
	if region == nil {
		return &d.unregistered
	}
	return &d.registered
}

// unobstructed reports whether an operation may go straight to its transport: no fence and
// no other is ahead of it, and the endpoint takes new ones.
func (e *Endpoint) unobstructed() bool { return !e.mustLock.Load() && e.native.Empty() }

// directTransfer is the request of a transfer on the direct path, and its [uct.Completion].
// It stays bound to its last Remote and Op, as the next use mostly has the same.
type directTransfer struct {
	operation
	worker *Worker
	remote *Remote
	lane   *core.Lane
	op     Op
	// unflushed is the lane of a put that the target's CPU may not see when it completes.
	unflushed core.LaneSet

	lent  bool // a transport has the transfer, since epoch
	epoch uint64

	offset     uint64
	completion error
	// standIn does the transfer anew after its lane was lost.
	standIn *Transfer
}

// startDirect returns nil if the transfer must take the general path. Each call and each jump
// shows in its cost, so whatever needs preparing goes to prepareDirect, which comes back here.
func (r *Remote) startDirect(op Op, offset uint64, local []byte, flags uct.Flags, region *mem.Region) *core.Request {
	e, w, d := r.endpoint, r.worker, &r.direct
	serves, size := d.rangeIn(region), len(local)
	if uint(size-1) >= uint(serves.upTo[op%2]) || offset > r.length || uint64(size) > r.length-offset ||
		e.mustLock.Load() || !e.native.Empty() {
		return nil
	}
	t := e.worker.directs.Next()
	if t == nil || t.remote != r || t.op != op || t.lane != d.lane {
		return r.prepareDirect(op, offset, local, flags, region)
	}
	var key uct.Registration
	if serves.needsKey {
		key = region.Registration(d.domain)
		if key == nil {
			return nil
		}
	}
	e.worker.directs.Pop()
	t.Activate()
	t.abandoned = false
	w.Leases.TakeContiguous(&t.Lease, local)

	var done bool
	var err error
	args := &d.args
	args.Local, args.LocalKey, args.Address, args.Flags = local, key, r.base+offset, flags
	if op == OpGet {
		done, err = d.transfers.Get(args, t)
	} else {
		done, err = d.transfers.Put(args, t)
	}
	args.Local, args.LocalKey = nil, nil
	if err != nil { // the general path meets it again, and waits or reports it
		return t.discard()
	}
	serves.traffic.Count(size)
	w.Moving(size)
	e.stamp++
	t.lent, t.epoch, t.offset, t.stamp = true, w.Epoch(), offset, e.stamp
	r.users++
	e.sequence.started.Push(&t.order, &t.operation)
	if done {
		t.Complete(nil)
	}
	return &t.Request
}

// prepareDirect binds the next request of the pool, and starts the transfer.
func (r *Remote) prepareDirect(op Op, offset uint64, local []byte, flags uct.Flags, region *mem.Region) *core.Request {
	e, l := r.endpoint, r.direct.lane
	if r.worker.Usable() != nil {
		return nil
	}
	t := e.worker.directs.Get()
	r.worker.Bind(&t.Request, t, opNames[op], e.core)
	t.endpoint, t.self, t.worker = e, t, e.worker
	t.remote, t.lane, t.op, t.unflushed = r, l, op, 0
	if op == OpPut && l.Iface.Caps.Transfer.Posted {
		t.unflushed = l.Set()
	}
	e.worker.directs.Put(t)
	return r.startDirect(op, offset, local, flags, region)
}

// discard ends a transfer that the transport has refused, and returns nil.
func (t *directTransfer) discard() *core.Request {
	t.Request.Complete(nil)
	t.Release()
	return nil
}

// Complete implements [uct.Completion]. It must not call a transport, as closing a key would.
func (t *directTransfer) Complete(err error) {
	e, r := t.endpoint, t.remote
	e.notePut(t.unflushed)
	if r.closed || err != nil {
		t.completeLater(err)
		return
	}
	// This is forget and settle, without their calls.
	r.users--
	t.lent = false
	t.order.Leave()
	t.Request.Complete(nil)
	if e.sequence.mayAdvance() {
		e.sequence.advance()
	}
}

func (t *directTransfer) completeLater(err error) {
	t.completion = err
	t.worker.core.Defer(t)
}

// Run implements [core.Task].
func (t *directTransfer) Run() {
	err := t.remote.verdict(t.lane, t.op == OpGet, t.completion)
	t.completion = nil
	if errors.Is(err, errLost) {
		t.lose()
		return
	}
	t.Fail(err)
	t.forget()
	t.step()
}

func (*directTransfer) stop() {}

func (t *directTransfer) forget() {
	if t.lent {
		t.remote.releaseKey()
	}
	t.lent = false
}

func (t *directTransfer) step() {
	if !t.lent && t.standIn == nil {
		t.settle(false)
	}
}

// Lent implements [core.Lender].
func (t *directTransfer) Lent() (since uint64, lent bool) {
	if t.standIn != nil {
		return t.standIn.Lent()
	}
	return t.epoch, t.lent
}

// GiveUp implements [core.Operation].
func (t *directTransfer) GiveUp(ctx context.Context) {
	t.Fail(ctx.Err())
	if t.standIn != nil {
		t.standIn.abandon(ctx.Err())
	}
	t.Reclaim(ctx, t)
}

// Recycle implements [core.Operation].
func (t *directTransfer) Recycle() { t.worker.directs.Put(t) }
