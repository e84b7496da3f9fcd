package rma

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucs"
)

// This file takes an endpoint's regions and operations through the steps of a repair.

var errLaneLeft = errors.New("the lane has been closed")

// leaveLanes takes from the replaceable lanes what needs them open.
func (e *Endpoint) leaveLanes() {
	for _, g := range e.postLogs {
		e.recoverPosts(g)
	}
	e.postLogs = nil
	for r := range e.remotes {
		for i, p := range r.paths {
			if p.key != nil && e.isReplaceable(i) {
				p.closeKey()
				p.key, p.err = nil, errLaneLeft
			}
		}
	}
}

// isReplaceable reports whether a place holds a replaceable lane, or none.
func (e *Endpoint) isReplaceable(index int) bool {
	l := e.core.Lanes()[index]
	return l == nil || l.Replaceable()
}

// recoverPosts gives a request to each post that is not known to have succeeded.
func (e *Endpoint) recoverPosts(g *postLog) {
	for _, p := range g.conn.Unconfirmed() {
		if !g.pending(p.Request) {
			continue
		}
		run := g.runOf(p.Request)
		r := run.remote
		if g.lane.Refused() && p.Request == g.conn.Succeeded()+1 {
			r.revoked = true // which its stand-in will report
		}
		if run.number == 0 {
			e.recoverBlock(run, &p)
			continue
		}
		post := &queuedPost{endpoint: e, name: opNames[OpPut], number: run.number}
		e.posts.queued++
		if p.Data != nil {
			r.newStandIn(OpPut, p.Atomic.Address-r.base, p.Data, run.stamp, post).replay.rank = behindStamp
			continue
		}
		a := e.worker.atomics.Get()
		a.remote, a.args, a.counted = r, p.Atomic, true
		a.start(e, a, atomicName(&a.args))
		post.name = a.Name()
		a.standIn(a, r, run.stamp, post)
		a.replay.unknown, a.replay.rank = !e.untouched(g.lane), behindStamp
	}
}

// recoverBlock is recoverPosts for a block of a batch, unless that has failed.
func (e *Endpoint) recoverBlock(run *postRun, p *recovery.Post) {
	for o := range e.sequence.started.All() {
		if t, ok := o.self.(*Transfer); ok && t.stamp == run.stamp && t.batch != nil && t.Err() == nil {
			t.standIns++
			standIn := run.remote.newStandIn(OpPut, p.Atomic.Address-run.remote.base, p.Data, run.stamp, (*batchStandIn)(t))
			standIn.replay.batch, standIn.replay.rank = t, aheadOfStamp
			return
		}
	}
}

// collectLost takes back all that the closed lanes had.
func (e *Endpoint) collectLost() {
	for _, o := range slices.Concat(e.sequence.started.Snapshot(), e.parts.Snapshot()) {
		if !o.order.Listed() { // it has ended with one before it
			continue
		}
		switch op := o.self.(type) {
		case *Transfer:
			op.collectLost()
		case *directTransfer:
			if op.lent && op.lane.Replaceable() {
				op.lose()
			}
		case *Atomic:
			if op.posted && op.lane.Replaceable() {
				op.lose(e.untouched(op.lane))
			}
		}
	}
}

func (t *Transfer) collectLost() {
	for _, f := range t.fragments.Snapshot() {
		if f.lane.Replaceable() {
			t.lose(f.from)
			f.release()
		}
	}
	if t.entry.Listed() && (t.isPart() || t.pieceSize != 0 && t.posted < t.current.length) { // its lanes are chosen
		t.lose(t.here())
	}
	t.step()
}

// resume opens the regions on the new lanes, and puts what was lost back in the queues.
func (e *Endpoint) resume() {
	e.countLanes()
	e.routes, e.unseenPuts, e.refusedGets = nil, 0, 0
	for _, r := range slices.Collect(maps.Keys(e.remotes)) {
		r.importAgain()
	}

	lost := e.lost.Snapshot()
	slices.SortStableFunc(lost, func(a, b core.Work) int {
		o, p := a.(posting).common(), b.(posting).common()
		return cmp.Or(cmp.Compare(o.stamp, p.stamp), cmp.Compare(o.replay.rank, p.replay.rank))
	})
	for _, work := range slices.Backward(lost) {
		o := work.(posting).common()
		o.entry.Leave()
		o.queue().PushFront(&o.entry, work)
	}
	for _, o := range e.sequence.started.Snapshot() {
		if o.order.Listed() && o.replay != nil {
			if err := o.whyNotAgain(); err != nil {
				o.abandon(err)
			}
		}
	}
}

// whyNotAgain follows a repair, and says why o must not be posted again.
func (o *operation) whyNotAgain() error {
	p := o.replay
	if p.from.position > p.position {
		p.futile, p.position = core.FutileRepairs{}, p.from.position
	}
	switch {
	case p.unknown:
		return fmt.Errorf("%w: its lane was replaced before the answer came: %s", ucs.ErrOutcomeUnknown, o.endpoint.core.RepairReason())
	case p.futile.Add(o.endpoint.core):
		return fmt.Errorf("%w: each new lane has failed under it: %s", ucs.ErrUnreachable, o.endpoint.core.RepairReason())
	case p.batch != nil:
		return p.batch.Err()
	}
	return nil
}

// importAgain opens r on the new lanes. If that takes the peer's answer, r keeps its old route
// meanwhile, by which operations start, and then wait.
func (r *Remote) importAgain() {
	e, i := r.endpoint, r.importing
	lanes := e.core.Lanes()
	if i != nil && i.entry.Listed() { // it will get to the others itself
		lanes = lanes[:len(r.paths)]
	}
	for index, l := range lanes {
		if index == len(r.paths) {
			r.paths = append(r.paths, &path{remote: r, err: errNoKey})
		}
		if e.isReplaceable(index) {
			r.paths[index] = r.newPath(l)
		}
	}
	if i == nil && r.key.OnRequest == 0 && !r.awaitsPaths() {
		r.useRoute()
		return
	}
	if i == nil {
		i = r.startImport()
		i.again = true
		i.Release()
		r.users++
	}
	i.asked = false
	r.endImportIfAnswered()
}

func (r *Remote) endImportAgain(err error) {
	e := r.endpoint
	if err != nil && e.core.Err() == nil {
		r.revoked = r.revoked || errors.Is(err, errRevoked)
		for _, p := range r.paths {
			if p.pending {
				p.err, p.pending, p.asked = err, false, false
			}
		}
		r.useRoute()
	}
	e.native.Resume()
	e.emulated.Resume()
	e.worker.core.Later(r.releaseKey)
}
