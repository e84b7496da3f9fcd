package main

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp"
)

// pair is two connected workers, and what a burst between them needs.
type pair struct {
	ctx              context.Context
	watch            *stopwatch
	sender, receiver *ucp.Worker
	ep               *ucp.Endpoint
	remote           *ucp.Remote // nil on UD
	local, target    []byte

	burst    int
	blocks   []ucp.Block
	requests []ucp.Request
	olds     []ucp.Future[uint64]
	receives []ucp.Future[ucp.TagInfo]
}

// tests each begin a burst of operations, and finish it.
var tests = map[string]func(*pair){
	"put":          (*pair).put,
	"get":          (*pair).get,
	"batch_put":    (*pair).batchPut,
	"post_put":     (*pair).postPut,
	"post_add":     (*pair).postAdd,
	"fadd":         (*pair).fetchAdd,
	"tag":          (*pair).tag,
	"blocking_get": (*pair).blockingGet,
}

// finish steps the adapter until the last request has ended, so that no Wait blocks.
func (p *pair) finish(requests ...ucp.Request) {
	for p.watch.step(); !requests[len(requests)-1].Ready(); {
		p.watch.step()
	}
	for _, r := range requests {
		check(r.Wait(p.ctx))
	}
}

func (p *pair) put() {
	for i := range p.requests {
		p.requests[i] = must(p.remote.StartPut(0, p.local))
	}
	p.finish(p.requests...)
}

func (p *pair) get() {
	for i := range p.requests {
		p.requests[i] = must(p.remote.StartGet(0, p.local))
	}
	p.finish(p.requests...)
}

func (p *pair) batchPut() { p.finish(must(p.ep.StartPutBatch(ucp.Batch{Blocks: p.blocks}))) }

func (p *pair) postPut() {
	for range p.burst {
		check(p.remote.PostPut(p.ctx, 0, p.local))
	}
	p.finish(must(p.ep.StartFlush()))
}

func (p *pair) postAdd() {
	for range p.burst {
		check(p.remote.PostAtomic64(p.ctx, 0, ucp.OpAdd, 1))
	}
	p.finish(must(p.ep.StartFlush()))
}

func (p *pair) fetchAdd() {
	for i := range p.olds {
		p.olds[i] = must(p.remote.StartAtomic64(0, ucp.OpAdd, 1))
	}
	for p.watch.step(); !p.olds[p.burst-1].Ready(); {
		p.watch.step()
	}
	for _, old := range p.olds {
		must(old.Wait(p.ctx))
	}
}

func (p *pair) tag() {
	const tag, everyBit = 1, ^uint64(0)
	for i := range p.receives {
		p.receives[i] = must(p.receiver.StartRecvTag(tag, everyBit, p.target))
	}
	for i := range p.requests {
		p.requests[i] = must(p.ep.StartSendTag(tag, p.local))
	}
	last := p.receives[p.burst-1]
	for !p.requests[p.burst-1].Ready() { // the receiver owes credit
		p.watch.step()
		last.Ready()
		p.watch.step()
	}
	for _, r := range p.requests {
		check(r.Wait(p.ctx))
	}
	for p.watch.step(); !last.Ready(); p.watch.step() {
		_, _, err := p.sender.ProbeTag(0, 0) // to post what the sender has held back
		check(err)
	}
	for _, r := range p.receives {
		must(r.Wait(p.ctx))
	}
}

func (p *pair) blockingGet() {
	for range p.burst {
		check(p.remote.Get(p.ctx, 0, p.local))
	}
}
