package rndv

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// maxCopied is the size of message up to which a transfer costs much beside the copy that
// it stands for.
const maxCopied = 256 << 10

// maxBatch bounds the bytes that are copied before others get the worker's lock. If any is
// waiting, a batch ends after [core.MaxLockedCopy] bytes.
const maxBatch = 1 << 20

// copier moves the spans of such messages whose other end lies in a mapped region. It copies
// them in batches, as each copy empties the CPU's first cache of all else.
type copier struct {
	worker *core.Worker
	// pending has the copies of the next batch. spare is the memory of the last one.
	pending, spare []mappedCopy
}

// mappedCopy does not keep its exchange from ending, so it checks the id before it copies.
type mappedCopy struct {
	span
	exchange *exchange
	id       uint64
	endpoint *endpoint
	remote   *rma.Remote
	address  uint64
	err      error
}

// mappedRegion returns the region of a key in a message about x, if the copier can move
// length bytes at address there.
func (x *exchange) mappedRegion(op rma.Op, key []byte, address uint64, length int) *rma.Remote {
	if x.length > maxCopied || x.request.Lease.Single() == nil {
		return nil
	}
	return x.endpoint.rma.MappedRegion(op, key, address, length)
}

// add leaves a copy for when the transport has returned.
func (c *copier) add(x *exchange, s span, remote *rma.Remote, address uint64) {
	if len(c.pending) == 0 {
		c.worker.Defer(c)
	}
	c.pending = append(c.pending, mappedCopy{span: s, exchange: x, id: x.id, endpoint: x.endpoint, remote: remote, address: address})
}

// Run implements [core.Task].
func (c *copier) Run() {
	sendQueued(c.pending) // the RTRs, so that the peers copy their halves meanwhile
	count := 0
	for bytes := 0; count < len(c.pending) && c.mayGoOn(bytes); count++ {
		c.pending[count].run()
		bytes += c.pending[count].length
	}
	copies := c.pending[:count]
	c.pending = append(c.spare, c.pending[count:]...)
	if len(c.pending) > 0 {
		c.worker.AfterEachPoll(c)
	}
	for i := range copies {
		copies[i].end()
	}
	sendQueued(copies)
	clear(copies)
	c.spare = copies[:0]
}

func (c *copier) mayGoOn(copied int) bool {
	return copied < core.MaxLockedCopy || copied < maxBatch && !c.worker.Contended()
}

// Polled implements [core.PollHook], for the copies that the last batch has left.
func (c *copier) Polled(bool) (again bool) {
	c.worker.Defer(c)
	return false
}

func sendQueued(copies []mappedCopy) {
	var last *endpoint
	for i := range copies {
		if e := copies[i].endpoint; e != last && e.core.Err() == nil {
			last = e
			e.core.Messages().SendQueued()
		}
	}
}

func (m *mappedCopy) live() bool { return m.exchange.id == m.id && m.exchange.live() }

func (m *mappedCopy) run() {
	m.err = rma.ErrNoPath
	if !m.live() || m.exchange.refusing {
		return
	}
	if ce := m.endpoint.core; m.way == byPut {
		if allowed := ce.BeginWrite(m.epoch); !allowed {
			return
		}
		defer ce.EndWrite()
	}
	if copied := m.remote.CopyPart(m.way.op(), m.address, m.exchange.request.Lease.Run(m.offset, m.length)); copied {
		m.err = nil
	}
}

func (m *mappedCopy) end() {
	switch e := m.endpoint; {
	case m.live():
		m.exchange.side.partEnded(m.span, m.err)
	case m.way == byPut:
		e.refuse(m.id, m.peerRequest)
	case e.core.Err() == nil: // the receive has ended, and the sender must not wait for it
		e.sendAck(wire.IDATS, wire.RndvAck{Request: m.peerRequest, Length: uint64(m.length)})
	}
}
