package model_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// remote is a peer's memory that an endpoint has imported.
type remote struct {
	*ucp.Remote
	lifetime
	endpoint *endpoint
	memory   *memory
	slots    []*slot
}

func (r *remote) usable() bool {
	return r.open() && r.endpoint.usable() && r.memory.hasRoom(64<<10)
}

func (p *program) importMemory() {
	e := p.pickEndpoint()
	if e == nil || !e.peer.process.open() {
		return
	}
	kind := oneOf(p, p.kinds...)
	if kind.origin == heap || kind.origin == overlapping || kind.access == 0 {
		kind = bufferKind{oneOf(p, registered, allocated), readWrite}
	}
	room := memorySize / 4
	if p.oneIn(20) {
		room += maxSize
	}
	m := p.memoryWithRoom(e.peer.process, kind, room)
	key := m.Export()
	var imported *ucp.Remote
	c := &call{name: "Import", details: fmt.Sprintf("%v on %v", m, e), endpoint: e, needs: e.lifetimes()}
	withResult(c, &imported,
		func(ctx context.Context) (*ucp.Remote, error) { return e.Import(ctx, key) },
		func() (ucp.Future[*ucp.Remote], error) { return e.StartImport(key) })
	c.allowed = func(err error) bool {
		return errors.Is(err, ucs.ErrRevoked) && !m.open() || errors.Is(err, ucs.ErrClosed) && !e.open()
	}
	c.check = func(err error) {
		if err != nil {
			return
		}
		r := &remote{Remote: imported, lifetime: newLifetime(fmt.Sprintf("%v.r%d", e, len(p.remotes))), endpoint: e, memory: m}
		p.trace.logf("%v is %v", r, m)
		p.remotes = append(p.remotes, r)
		if r.Len() != uint64(len(m.Bytes())) || r.Access() != m.access {
			p.failf("%v gave %d bytes with rights %d", c, r.Len(), r.Access())
		}
	}
	p.begin(c)
	p.await(c)
}

// pickRemote now and then returns one that has ended, or whose memory has.
func (p *program) pickRemote() *remote {
	ended := p.oneIn(15)
	return pick(p, p.remotes, func(r *remote) bool { return ended || r.usable() })
}

// oneSided is a put, get, atomic or batch.
type oneSided struct {
	call
	accesses []*access
}

func (p *program) newOneSided(name string, e *endpoint) *oneSided {
	o := &oneSided{call: call{name: name, endpoint: e, needs: e.lifetimes(), started: never, returned: never}}
	o.allowed = func(err error) bool {
		closing := slices.ContainsFunc(o.accesses, func(a *access) bool { return !a.slot.remote.memory.open() })
		if errors.Is(err, ucs.ErrRevoked) && closing {
			p.count("revoked")
			return true
		}
		closed := slices.ContainsFunc(o.accesses, func(a *access) bool { return !a.slot.remote.open() })
		return errors.Is(err, ucs.ErrClosed) && closed || errors.Is(err, ucs.ErrNoZeroCopy) && !p.emulation
	}
	o.check = func(error) {
		for _, a := range o.accesses {
			p.replay(a.slot)
		}
	}
	return o
}

// add makes a part of the operation, which has the given rights to its range.
func (o *oneSided) add(a *access, rights ucp.Access) {
	r := a.slot.remote
	o.accesses, o.needs = append(o.accesses, a), append(o.needs, &r.lifetime)
	if a.length > 0 {
		o.needs = append(o.needs, &r.memory.lifetime)
	}
	if r.memory.access&rights != rights {
		o.refusal = ucs.ErrAccess
	}
	o.details += fmt.Sprintf("[%v at %d]", r, a.address())
}

// addBlock gives a put or get its local buffer, and now and then a wrong range.
func (p *program) addBlock(o *oneSided, a *access) ucp.Block {
	r, in := a.slot.remote, o.endpoint.worker.process
	var local *buffer
	if a.writes {
		data := p.payload(a.length)
		local = p.input(in, data)
		o.add(a, ucp.RemoteWrite)
		a.written = data
		a.replay = func(model []byte) { copy(model, data) }
	} else {
		local = p.output(in, a.length)
		o.add(a, ucp.RemoteRead)
		a.replay = func(model []byte) { p.checkResult(o.String(), model, local) }
	}
	o.buffers = append(o.buffers, local)
	o.details += fmt.Sprintf(" %v ", local)
	block := ucp.Block{Remote: r.Remote, Offset: a.address(), Data: local.data}
	if p.oneIn(60) {
		block.Offset, o.refusal = oneOf(p, r.Len()-uint64(a.length)+1, 1<<64-1), ucs.ErrAccess
		o.details += "out of range "
	}
	return block
}

// pickDirection mostly stays within r's rights.
func (p *program) pickDirection(r *remote) (put bool) {
	if r.memory.access == readWrite || p.oneIn(10) {
		return p.oneIn(2)
	}
	return r.memory.access == ucp.RemoteWrite
}

func (p *program) transfer() {
	r := p.pickRemote()
	if r == nil {
		p.importMemory()
		return
	}
	if c := p.prepareTransfer(r, p.pickDirection(r)); c != nil {
		p.begin(c)
	}
}

// prepareTransfer returns nil if the memory has no room.
func (p *program) prepareTransfer(r *remote, put bool) *call {
	name, block, start := "Get", r.Get, r.StartGet
	if put {
		name, block, start = "Put", r.Put, r.StartPut
	}
	o := p.newOneSided(name, r.endpoint)
	a := p.newAccess(&o.call, r, p.size(), put, false)
	if a == nil {
		return nil
	}
	b := p.addBlock(o, a)
	o.block = func(ctx context.Context) error { return block(ctx, b.Offset, b.Data) }
	o.start = func() (request, error) { return start(b.Offset, b.Data) }
	return &o.call
}

func (p *program) batch() {
	first := p.pickRemote()
	if first == nil {
		return
	}
	e := first.endpoint
	put, name, block, start := p.pickDirection(first), "GetBatch", e.GetBatch, e.StartGetBatch
	if put {
		name, block, start = "PutBatch", e.PutBatch, e.StartPutBatch
	}
	o := p.newOneSided(name, e)
	var batch ucp.Batch
	for range 1 + p.random.IntN(5) {
		r := pick(p, p.remotes, func(r *remote) bool {
			return r == first || r.endpoint == e && r.usable() && r.memory.access == readWrite
		})
		if a := p.newAccess(&o.call, r, p.size(), put, false); a != nil {
			batch.Blocks = append(batch.Blocks, p.addBlock(o, a))
		}
	}
	if len(batch.Blocks) == 0 {
		return
	}
	if p.oneIn(2) {
		batch.Notice = p.addNotice(o)
	}
	o.block = func(ctx context.Context) error { return block(ctx, batch) }
	o.start = func() (request, error) { return start(batch) }
	p.begin(&o.call)
}

// addNotice hands the batch's ranges to their owner, who scribbles on them when told.
func (p *program) addNotice(o *oneSided) *ucp.Notice {
	m := p.newMessage(&o.call, true, nil)
	header := p.input(o.endpoint.worker.process, m.header)
	o.buffers = append(o.buffers, header)
	o.details += fmt.Sprintf("notice %d, header %v", m.id, header)
	var alone []*access // those that no earlier call can still overlap
	for _, a := range o.accesses {
		a.slot.reserved = true
		if len(a.slot.accesses) == 1 {
			alone = append(alone, a)
		}
	}
	m.onNotice = func() {
		p.count("notice")
		if o.refusal != nil {
			p.failf("the notice of %v came, though the batch must be refused", o)
		}
		for _, a := range alone {
			if !a.slot.remote.memory.open() {
				continue
			}
			if a.writes {
				p.checkBytes(fmt.Sprintf("the notice of %v", o), a.written, a.slot.data[a.at:][:a.length])
			}
			a.slot.takeBack()
		}
	}
	return &ucp.Notice{ID: uint16(m.tag), Header: header.data}
}

func (p *program) flush() {
	if e := p.pickEndpoint(); e != nil {
		p.beginFlush(e)
	}
}

func (p *program) beginFlush(e *endpoint) *call {
	c := &call{name: "Flush", details: e.name, endpoint: e, block: e.Flush}
	c.start = func() (request, error) { return e.StartFlush() }
	c.allowed = p.allowPostError(e, nil)
	c.check = func(err error) {
		for _, r := range filter(p.remotes, func(r *remote) bool { return r.endpoint == e && err == nil }) {
			for _, s := range r.slots {
				p.observe(s, c)
			}
		}
	}
	p.begin(c)
	return c
}
