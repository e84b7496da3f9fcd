package rma

import (
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// postLog says whose the posts are that a replaceable lane's transport gives back after a
// failure. It notes only where a run of them begins, so that most cost no store.
type postLog struct {
	postRun // the newest
	lane    *core.Lane
	conn    recovery.Numbered
	older   []postRun
}

// postRun is posts to one region, with no other operation started between them.
type postRun struct {
	remote *Remote
	// stamp is that of the operation before them, or of their batch.
	stamp uint64
	// number is that of the first in [posts], or 0 for the blocks of a batch. A flush covers all
	// of a run or none.
	number uint64
	// after is the number of the lane's last request before them.
	after uint32
}

// minForgotten is how many old runs make it worth asking the transport which have succeeded.
const minForgotten = 8

// posterOf returns a lane's poster, with its log if the lane is replaceable. It returns neither
// if a repair could not get the posts back.
func (e *Endpoint) posterOf(l *core.Lane) (uct.Poster, *postLog) {
	if !l.Replaceable() {
		return l.Poster(), nil
	}
	if g := e.postLogOf(l); g != nil {
		return l.Poster(), g
	}
	return nil, nil
}

// postLogOf returns the log of a replaceable lane, or nil if its transport gives no posts back.
func (e *Endpoint) postLogOf(l *core.Lane) *postLog {
	for _, g := range e.postLogs {
		if g.lane == l {
			return g
		}
	}
	conn, ok := l.Poster().(recovery.Numbered)
	if !ok {
		return nil
	}
	g := &postLog{lane: l, conn: conn}
	e.postLogs = append(e.postLogs, g)
	return g
}

// endsRun reports whether a post to r needs beginRun first. g may be nil.
func (g *postLog) endsRun(r *Remote) bool {
	return g != nil && (g.remote != r || g.stamp != r.endpoint.stamp || g.number == 0)
}

// joinRun comes before a put is posted on the direct path.
func (r *Remote) joinRun() {
	d := &r.direct
	if d.postLog.endsRun(r) {
		d.postLog.beginRun(r, false)
	}
	d.runAt = r.endpoint.stamp + 1
}

func (g *postLog) beginRun(r *Remote, batch bool) {
	if g.remote != nil {
		g.remote.direct.runAt = 0
	}
	next := postRun{remote: r, stamp: r.endpoint.stamp, number: r.endpoint.posts.count + 1, after: g.conn.Newest()}
	if batch { // whose transfer is made next
		next.stamp, next.number = next.stamp+1, 0
	}
	if len(g.older) == cap(g.older) && len(g.older) >= minForgotten {
		g.forgetSucceeded()
	}
	if g.remote != nil && g.after != next.after {
		g.older = append(g.older, g.postRun)
	}
	g.postRun = next
}

// pending reports whether a request is not known to have succeeded. The numbers wrap.
func (g *postLog) pending(request uint32) bool {
	last := g.conn.Succeeded()
	return request-last-1 < g.conn.Newest()-last
}

// forgetSucceeded keeps the runs that end with a pending request.
func (g *postLog) forgetSucceeded() {
	keep, end := len(g.older), g.after
	for keep > 0 && g.pending(end) {
		keep--
		end = g.older[keep].after
	}
	g.older = slices.Delete(g.older, 0, keep)
}

// runOf returns the run of a pending post.
func (g *postLog) runOf(request uint32) *postRun {
	run := &g.postRun
	newest := g.conn.Newest()
	for i := len(g.older) - 1; i >= 0 && g.pending(run.after) && newest-run.after <= newest-request; i-- {
		run = &g.older[i]
	}
	return run
}
