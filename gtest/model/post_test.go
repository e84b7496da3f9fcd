package model_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// postAndFlush makes some posted puts and atomics and the flush that completes them, as one call.
func (p *program) postAndFlush() {
	r := p.pickRemote()
	if r == nil || r.memory.access != readWrite {
		return
	}
	e := r.endpoint
	// A blocking Flush could come between the posts and their own, and take their error.
	if slices.ContainsFunc(p.pending, func(c *call) bool { return c.name == "Flush" && c.endpoint == e && c.started == never }) {
		return
	}
	o := p.newOneSided("posts", e)
	var posts []func() error
	for range 1 + p.random.IntN(8) {
		if p.oneIn(3) {
			if a := p.newAccess(&o.call, r, 8, true, true); a != nil {
				posts = append(posts, p.addPostedAtomic(o, a))
			}
		} else if a := p.newAccess(&o.call, r, min(p.size(), ucp.MaxPost), true, false); a != nil {
			posts = append(posts, p.addPostedPut(o, a))
		}
	}
	if len(posts) == 0 {
		return
	}
	e.posted = true
	o.allowed = p.allowPostError(e, o.allowed)
	o.start = func() (request, error) {
		for i, post := range posts {
			if err := post(); err != nil {
				for _, a := range o.accesses[:i] {
					a.slot.uncertain = true
				}
				return nil, err
			}
		}
		return e.StartFlush()
	}
	p.begin(&o.call)
}

// allowPostError adds to allowed what a post of another call may have failed with.
func (p *program) allowPostError(e *endpoint, allowed func(error) bool) func(error) bool {
	return func(err error) bool {
		ofPost := isAny(err, ucs.ErrRevoked, ucs.ErrClosed) || p.allowAtomicError(err) ||
			p.pathsBroken && !p.emulation && errors.Is(err, ucs.ErrNoZeroCopy)
		return allowed != nil && allowed(err) || e.posted && p.rough && ofPost
	}
}

func (p *program) addPostedPut(o *oneSided, a *access) func() error {
	r, data := a.slot.remote, p.payload(a.length)
	source := p.input(o.endpoint.worker.process, data)
	o.add(a, ucp.RemoteWrite)
	o.details += fmt.Sprintf(" %v ", source)
	a.replay = func(model []byte) { copy(model, data) }
	return func() error {
		defer source.takeBack()
		return r.PostPut(context.Background(), a.address(), source.data)
	}
}

func (p *program) addPostedAtomic(o *oneSided, a *access) func() error {
	op, operand := oneOf(p, ucp.OpAdd, ucp.OpAnd, ucp.OpOr, ucp.OpXor, ucp.OpSwap), p.random.Uint64()
	o.add(a, readWrite)
	o.details += fmt.Sprintf(" %v %#x ", op, operand)
	a.replay = func(word []byte) { binary.NativeEndian.PutUint64(word, outcome(op, load[uint64](word), operand, 0)) }
	return func() error { return a.slot.remote.PostAtomic64(context.Background(), a.address(), op, operand) }
}
