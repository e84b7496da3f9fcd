package rndv

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// span is a range of a payload, and the way in which it moves.
type span struct {
	way            way
	offset, length int
	// peerRequest is the id of the other side.
	peerRequest uint64
	// epoch is that of the key, for a put; see [core.Endpoint.WriteEpoch].
	epoch uint64
}

type way uint8

const (
	byGet way = iota
	byPut
	byData
)

func (w way) op() rma.Op {
	if w == byGet {
		return rma.OpGet
	}
	return rma.OpPut
}

// part is a span that is on its way. Data waits in the endpoint's queue until all of it has
// left. A get or put waits among the native operations until its turn, finds out whether
// there is a path, and then becomes a transfer.
type part struct {
	span
	exchange *exchange
	link     list.Link[*part]
	entry    core.Entry

	sent int // of data

	// Of a get or put.
	address  uint64
	key      []byte
	remote   *rma.Remote
	transfer *rma.Transfer
	writing  bool // from [core.Endpoint.BeginWrite] on
}

// startPart begins to move a span. address and key say where it lies at the peer, unless
// it goes as data. It may be called from a handler.
func (x *exchange) startPart(s span, address uint64, key []byte) {
	e := x.endpoint
	p := e.worker.parts.Get()
	p.span, p.exchange, p.sent = s, x, 0
	p.address, p.key = address, append(p.key[:0], key...)
	x.parts.Push(&p.link, p)
	if s.way == byData {
		e.data.Push(&p.entry, p)
	} else {
		x.request.TakeJobs()
		e.rma.Native().Push(&p.entry, p)
	}
}

// Post implements [core.Work].
func (p *part) Post(budget *core.Budget) error {
	if p.way == byData {
		return p.postData(budget)
	}
	return p.startTransfer()
}

func (p *part) postData(budget *core.Budget) error {
	lane, payload := p.exchange.endpoint.core.Messages(), &p.exchange.request.Lease.Buffer
	for {
		if budget.Spent() {
			return uct.ErrBusy
		}
		n, sent := lane.SendPart(wire.IDData, p.peerRequest, payload, p.offset+p.sent, p.length-p.sent, budget)
		if !sent {
			return uct.ErrBusy
		}
		p.sent += n
		lane.Endpoint().CountDataSent(n)
		if p.sent == p.length { // an empty part is one message too
			return nil
		}
	}
}

func (p *part) startTransfer() (err error) {
	x := p.exchange
	e := x.endpoint
	what := rma.Part{
		Op: p.way.op(), Local: &x.request.Lease, Offset: p.offset, Length: p.length, Key: p.key, Address: p.address,
	}
	remote, mapped := e.rma.Resolve(&what)
	if remote == nil {
		return rma.ErrNoPath
	}
	p.remote = remote
	if p.way == byPut {
		p.writing = e.core.BeginWrite(p.epoch)
		if !p.writing {
			return rma.ErrNoPath
		}
	}
	if r, receiving := x.side.(*receiver); receiving && mapped {
		p.length = r.shareCopy()
		what.Length = p.length
		e.core.Messages().SendQueued() // so that the sender copies meanwhile
	}
	p.transfer, err = remote.StartPart(&what, p)
	return err
}

// Posted implements [core.Work].
func (p *part) Posted(err error) {
	if p.transfer == nil {
		p.end(err)
	}
}

// Continue implements [core.Continuation], for the transfer.
func (p *part) Continue(err error) { p.end(err) }

// abandon gives the part up. It ends once no transport has the buffer.
func (p *part) abandon(err error) {
	if p.transfer != nil {
		p.transfer.Abandon(err)
		return
	}
	p.entry.Leave()
	p.end(err)
}

func (p *part) end(err error) {
	x, s := p.exchange, p.span
	if p.remote != nil {
		p.remote.DoneWithPart()
	}
	if p.writing {
		x.endpoint.core.EndWrite()
	}
	p.link.Leave()
	p.exchange, p.remote, p.transfer, p.writing = nil, nil, nil, false
	x.endpoint.worker.parts.Put(p)
	x.side.partEnded(s, err)
}
