package rma

import (
	"encoding/binary"
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// postLog keeps what a replaceable lane's [uct.Poster] has taken, until that is known to have
// succeeded. It asks only when it is full, so it grows to about the lane's queue.
type postLog struct {
	lane   *core.Lane
	conn   recovery.Numbered
	newest *uint32
	// ring has a length that is a power of two, or 0. head and tail count for ever.
	ring       []loggedPost
	head, tail uint32
}

// loggedPost is a put or an atomic.
type loggedPost struct {
	request uint32 // its number on the lane
	size    uint16
	atomic  bool
	op      uct.AtomicOp
	remote  *Remote
	offset  uint64
	stamp   uint64
	// number is its number in [posts], or 0 for a block of a batch.
	number uint64
	// A put's bytes or an atomic's operand are in short if they fit.
	short [8]byte
	long  []byte
}

const minPostLog = 16

// postLogOf returns the log of a replaceable lane, or nil if its transport cannot say what has succeeded.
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
	g := &postLog{lane: l, conn: conn, newest: conn.Newest()}
	e.postLogs = append(e.postLogs, g)
	return g
}

func (g *postLog) at(i uint32) *loggedPost { return &g.ring[i&uint32(len(g.ring)-1)] }

// next returns the place of the next post, which counts only after commit.
func (g *postLog) next() *loggedPost {
	if int(g.tail-g.head) == len(g.ring) {
		g.makeRoom()
	}
	return g.at(g.tail)
}

func (g *postLog) makeRoom() {
	g.forgetSucceeded()
	if 2*int(g.tail-g.head) < len(g.ring) {
		return
	}
	longer := make([]loggedPost, max(2*len(g.ring), minPostLog))
	for i := g.head; i != g.tail; i++ {
		longer[i&uint32(len(longer)-1)] = *g.at(i)
	}
	g.ring = longer
}

// forgetSucceeded returns the number of the last request that has.
func (g *postLog) forgetSucceeded() (last uint32) {
	last = g.conn.Succeeded()
	// The numbers wrap, and the lane may have had any count of other requests since a post.
	for g.head != g.tail && g.at(g.head).request-last-1 >= *g.newest-last {
		g.head++
	}
	return last
}

// room returns where a put's bytes go.
func (p *loggedPost) room(size int) []byte {
	p.size, p.atomic = uint16(size), false
	if size > len(p.short) {
		p.long = slices.Grow(p.long[:0], size)[:size]
		return p.long
	}
	return p.short[:size]
}

func (p *loggedPost) bytes() []byte {
	if int(p.size) > len(p.short) {
		return p.long
	}
	return p.short[:p.size]
}

// commit follows the post.
func (g *postLog) commit(p *loggedPost, r *Remote, offset, stamp, number uint64) {
	p.request, p.remote, p.offset, p.stamp, p.number = *g.newest, r, offset, stamp, number
	g.tail++
}

func (g *postLog) addAtomic(r *Remote, a *uct.Atomic, stamp, number uint64) {
	p := g.next()
	p.size, p.atomic, p.op = uint16(a.Size), true, a.Op
	binary.LittleEndian.PutUint64(p.short[:], a.Operand)
	g.commit(p, r, a.Address, stamp, number)
}

func (p *loggedPost) atomicArgs() uct.Atomic {
	return uct.Atomic{Op: p.op, Size: int(p.size), Address: p.remote.base + p.offset, Operand: binary.LittleEndian.Uint64(p.short[:])}
}
