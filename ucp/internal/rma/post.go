package rma

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A posted put or atomic has no request that its caller could wait for. The next flush
// covers it, and reports its error. Where the transport is a [uct.Poster], nothing at all is
// kept of it. Otherwise it is an ordinary operation that nobody waits for.

const (
	// MaxPost is the longest posted put. Its bytes are copied, so this is the limit on staging.
	MaxPost = proto.MaxStaged
	// maxDirectPost is the longest that goes to a [uct.Poster].
	maxDirectPost = 256
	// maxQueuedPosts bounds the posted operations of an endpoint that have a request.
	maxQueuedPosts = 1024
)

// posts is an endpoint's account of its posted operations.
type posts struct {
	// count is how many there have been. It was fenced when the last fence came, and flushed
	// when the last flush that has ended came.
	count, fenced, flushed uint64
	queued                 int
	// err is the first error that no flush has reported. The posts with such errors have
	// numbers from firstFailed to lastFailed.
	err                     error
	firstFailed, lastFailed uint64
}

// fail records the error of the post with the given number, counted from 1.
func (p *posts) fail(number uint64, err error) {
	if p.err == nil {
		p.err, p.firstFailed, p.lastFailed = err, number, number
	}
	p.firstFailed, p.lastFailed = min(p.firstFailed, number), max(p.lastFailed, number)
}

// takeError ends a flush that covers the first count posts. The error of a later post stays
// for the flush that covers it.
func (p *posts) takeError(count uint64) error {
	p.flushed = max(p.flushed, count)
	err := p.err
	if count < p.firstFailed {
		return nil
	}
	if count >= p.lastFailed {
		p.err = nil
	}
	return err
}

// PostPut posts a put. ctx counts only if it has to wait.
func (r *Remote) PostPut(ctx context.Context, offset uint64, src []byte) error {
	if m := r.mappedTransfers.Load(); m != nil && len(src) <= MaxPost && r.copyMapped(m, OpPut, offset, src) {
		return nil
	}
	w := r.worker
	w.Lock()
	if posted := r.postPut(offset, src); !posted {
		return r.postPutAndUnlock(ctx, offset, src)
	}
	w.Unlock()
	return nil
}

// postPutAndUnlock is PostPut after a first try has failed.
func (r *Remote) postPutAndUnlock(ctx context.Context, offset uint64, src []byte) error {
	defer r.worker.Unlock()
	if r.postable(offset, len(src)) {
		r.worker.Progress() // for the completions that make room
		if posted := r.postPut(offset, src); posted {
			return nil
		}
	}
	return r.queuePut(ctx, offset, src)
}

// postPut reports whether the direct path's [uct.Poster] has taken a put.
func (r *Remote) postPut(offset uint64, src []byte) bool {
	e, w, d := r.endpoint, r.worker, &r.direct
	if !r.postable(offset, len(src)) || e.mustLock.Load() || !e.native.Empty() {
		return false
	}
	// A copy of so few bytes costs less than guarding the transport's call.
	data := e.worker.posted[:len(src)]
	if err := fault.Copy(data, src); err != nil {
		return false
	}
	if d.runAt != e.stamp+1 {
		r.joinRun()
	}
	if err := d.poster.PostPut(d.args.Key, r.base+offset, data, w.PostFlags()); err != nil {
		return false
	}
	d.unregistered.traffic.Count(len(src))
	e.notePost(d.laneSet)
	w.PollIfDue()
	return true
}

// postable reports whether a put is valid, and small enough for the direct path's [uct.Poster].
func (r *Remote) postable(offset uint64, size int) bool {
	return uint(size-1) < uint(r.direct.maxPost) && offset <= r.length && uint64(size) <= r.length-offset
}

// notePost follows a post that a transport has taken.
func (e *Endpoint) notePost(lane core.LaneSet) {
	e.posts.count++
	e.core.MarkUnflushed(lane)
}

func (r *Remote) queuePut(ctx context.Context, offset uint64, src []byte) error {
	e := r.endpoint
	if len(src) > MaxPost {
		return e.core.Wrap("put", fmt.Errorf("%w: posting %d bytes, where the most is %d; use StartPut", ucs.ErrLimit, len(src), MaxPost))
	}
	p := e.worker.queuedPosts.Get()
	p.data = slices.Grow(p.data[:0], len(src))[:len(src)]
	var t *Transfer
	err := fault.Copy(p.data, src)
	if err == nil {
		t, err = r.newSingleTransfer(OpPut, offset, p.data)
	}
	if err != nil {
		e.worker.queuedPosts.Put(p)
		return e.core.Wrap("put", err)
	}
	return p.submit(ctx, &t.operation, t)
}

// PostUnary posts an atomic with one operand, as PostPut does a put.
func (r *Remote) PostUnary(ctx context.Context, size int, offset uint64, op Op, operand uint64) error {
	args := new(Unary(size, offset, op, operand))
	if r.atomicMapped(args) {
		return nil
	}
	e, w := r.endpoint, r.worker
	w.Lock()
	p := &r.direct.atomics
	for polled := false; e.unobstructed() && p.serves(args) && r.permits(atomicRights, offset, size) && r.aligned(args); polled = true {
		if p.postLog.endsRun(r) {
			p.postLog.beginRun(r, false)
		}
		a := &e.worker.atomicArgs
		a.Op, a.Size, a.Operand, a.Flags = args.Op, args.Size, args.Operand, w.PostFlags()
		a.Key, a.Address = p.key, r.base+args.Address
		if err := p.poster.PostAtomic(a); err == nil {
			p.traffic.Count(args.Size)
			e.notePost(p.lane)
			w.PollIfDue()
			w.Unlock()
			return nil
		}
		if polled {
			break
		}
		w.Progress()
	}
	defer w.Unlock()
	a, err := r.newAtomic(args)
	if err != nil {
		return e.core.Wrap(atomicName(args), err)
	}
	return e.worker.queuedPosts.Get().submit(ctx, &a.operation, a)
}

// atomicPosts is the part of a [directPath] for posted atomics, which may take another lane.
type atomicPosts struct {
	poster  uct.Poster
	postLog *postLog // nil unless the lane is replaceable
	key     uct.RemoteKey
	traffic *stats.Traffic
	lane    core.LaneSet
	ops     [2]uct.AtomicOps // indexed as [route.atomics] is
}

func (p *atomicPosts) serves(a *uct.Atomic) bool { return p.ops[uint(a.Size)/8%2].Has(a.Op) }

// findAtomicPosts takes the lane of the first atomic that an adapter can perform.
func (r *Remote) findAtomicPosts() (p atomicPosts) {
	for wide, choices := range r.route.atomics {
		for op, c := range choices {
			if c == nil || c.Protocol != proto.NativeAtomic {
				continue
			}
			l := r.endpoint.core.Lanes()[c.Lanes[0]]
			if p.poster == nil {
				p.poster, p.postLog = r.endpoint.posterOf(l)
				p.key, p.lane = r.paths[l.Index()].key, l.Set()
				p.traffic = &l.RMATraffic().ByProtocol[stats.Atomic]
			}
			if p.poster != nil && p.lane == l.Set() {
				p.ops[wide] |= 1 << op
			}
		}
	}
	return p
}

// queuedPost stands in for the caller of a posted operation that has a request.
type queuedPost struct {
	endpoint *Endpoint
	name     string
	number   uint64
	data     []byte // the copy of a put's bytes
}

// submit starts o, whose work is work. If too many are queued, it waits for o instead, which
// keeps a caller from getting far ahead of the transports.
func (p *queuedPost) submit(ctx context.Context, o *operation, work core.Work) error {
	e := o.endpoint
	if e.posts.queued >= maxQueuedPosts {
		e.sequence.submit(o, work)
		err := o.Consume(ctx)
		e.worker.queuedPosts.Put(p)
		return err
	}
	e.posts.count++
	p.endpoint, p.name, p.number = e, o.Name(), e.posts.count
	e.posts.queued++
	o.Then(p)
	o.Release()
	e.sequence.submit(o, work)
	e.worker.core.HoldBack() // the posts that follow may wait for each other
	e.worker.core.PollIfDue()
	return nil
}

// Continue implements [core.Continuation].
func (p *queuedPost) Continue(err error) {
	e := p.endpoint
	e.posts.queued--
	if err != nil {
		e.posts.fail(p.number, fmt.Errorf("a posted %s: %w", p.name, err))
	}
	p.endpoint = nil
	e.worker.queuedPosts.Put(p)
}

// noteLostPosts follows the failure of an endpoint, which no flush of the worker will find.
func (e *Endpoint) noteLostPosts(err error) {
	if e.posts.count == e.posts.flushed || e.core.Closing() { // a shutdown reports what it cannot deliver
		return
	}
	lost := fmt.Errorf("posted operations may be lost: %w", err)
	e.posts.fail(e.posts.count, lost)
	e.worker.lostPosts = cmp.Or(e.worker.lostPosts, e.core.Describe("flush", lost))
}
