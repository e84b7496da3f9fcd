package stream

import (
	"errors"
	"io"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// reader is the receiving half of a stream.
type reader struct {
	endpoint *core.Endpoint
	// reads wait only while buffer is empty.
	reads  list.List[*op]
	buffer backlog
	freed  int // bytes that were read, and have not been given back as credit
	ended  bool
}

func (r *reader) start(o *op) {
	if r.endpoint.Closing() {
		o.end(ucs.ErrClosed)
		return
	}
	r.reads.Push(&o.link, o)
	r.serve(o)
}

// serve ends a read, unless it has to wait.
func (r *reader) serve(o *op) {
	switch ce := r.endpoint; {
	case r.buffer.len() > 0 || o.Lease.Len() == 0:
		r.buffer.consume(r.fill(o, r.buffer.unread()))
		r.pace()
	case r.ended:
		o.end(io.EOF)
	case ce.Receiving():
	case errors.Is(ce.Err(), core.ErrGoodbye):
		o.end(io.EOF)
	default:
		o.end(ce.Err())
	}
}

func (r *reader) serveAll() {
	for _, o := range r.reads.Snapshot() {
		r.serve(o)
	}
}

// fill ends a read with the start of data, and returns how much that was.
func (r *reader) fill(o *op, data []byte) int {
	n := min(len(data), o.Lease.Len())
	if err := o.Lease.Write(0, data[:n]); err != nil {
		o.end(err)
		return 0
	}
	o.moved = n
	o.end(nil)

	r.freed += n
	if r.freed > window/4 {
		if ce := r.endpoint; ce.Can(core.Credits) && ce.Err() == nil {
			ce.Messages().QueueControl(wire.Control{Kind: wire.StreamCredit, Bytes: uint64(r.freed)})
		}
		r.freed = 0
	}
	return n
}

// pace pauses a peer that takes no credits while more than a window is unread.
func (r *reader) pace() {
	ce := r.endpoint
	if ce.Can(core.Credits) {
		return
	}
	ce.SetCongested(slot, r.buffer.len() > window)
	if r.buffer.len() > window+core.MaxOverrun {
		ce.Overrun()
	}
}

func receiveData(ce *core.Endpoint, _ uint8, message []byte) bool {
	addressee, data, valid := wire.ParseStream(message)
	r := &streamOf(ce).reader
	if !valid || addressee != ce.ID() || r.ended || ce.Can(core.Credits) && r.buffer.len()+r.freed+len(data) > window {
		return false
	}
	ce.Traffic(stats.Received).Count(len(data))
	ce.Worker().Moving(len(data))
	for len(data) > 0 && !r.reads.Empty() {
		data = data[r.fill(r.reads.Front(), data):]
	}
	r.buffer.add(data)
	r.pace()
	return true
}

func receiveEnd(ce *core.Endpoint, _ wire.Control) bool {
	r := &streamOf(ce).reader
	r.ended = true
	r.serveAll()
	return true
}
