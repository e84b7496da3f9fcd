// Package stream gives each endpoint one stream of bytes in each direction, as a [net.Conn].
package stream

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

var slot = core.NewSlot()

// window is how much of a stream a receiver holds unread.
const window = 1 << 20

// worker is the protocol's state for one worker.
type worker struct {
	core *core.Worker
	ops  list.Free[op]
}

// Register adds the protocol to a worker that is not yet open.
func Register(cw *core.Worker) {
	cw.Register(slot, &worker{core: cw})
	cw.Handle(core.Handler{Receive: receiveData}, wire.IDStream)
	cw.HandleControl(receiveCredit, wire.StreamCredit)
	cw.HandleControl(receiveEnd, wire.StreamEnd)
}

// stream is the protocol's state for one endpoint.
type stream struct {
	core   *core.Endpoint
	worker *worker
	writer writer
	reader reader
	conn   *conn // nil until the program asks for it
}

func streamOf(ce *core.Endpoint) *stream { return ce.Protocol(slot).(*stream) }

// Open implements [core.Service].
func (w *worker) Open(ce *core.Endpoint) core.Protocol {
	s := &stream{core: ce, worker: w}
	s.reader.endpoint, s.writer.endpoint, s.writer.credit = ce, ce, window
	ce.AddQueue(&s.writer.queue, core.TwoSided)
	return s
}

// Status implements [core.Protocol]. A read that waits is the peer's right to ignore.
func (s *stream) Status() core.Status {
	writing := !s.writer.writes.Empty()
	return core.Status{
		Busy: writing, Undelivered: writing, AwaitsPeer: writing,
		Buffered: s.reader.buffer.capacity(), Unread: s.reader.buffer.len() > 0,
	}
}

// Notify implements [core.Protocol].
func (*stream) Notify(core.Event) {}

// TimeOut implements [core.Protocol].
func (s *stream) TimeOut(err error) { s.writer.failAll(err) }

// Close implements [core.Protocol]. What has come can still be read.
func (s *stream) Close(err error) {
	s.writer.failAll(err)
	s.reader.serveAll()
}

// op is the request of a read or a write.
type op struct {
	core.Request
	stream *stream
	link   list.Link[*op]
	entry  core.Entry // of a write
	moved  int
}

// do takes the lock, starts a read or write of buf with start, and waits for it. It returns
// how much has moved, also with an error, which is neither wrapped nor counted.
func (s *stream) do(ctx context.Context, buf []byte, start func(*op)) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	w := s.worker
	w.core.Lock()
	defer w.core.Unlock()
	o := w.ops.Get()
	w.core.Start(&o.Request, o, "", nil)
	w.core.Leases.TakeContiguous(&o.Lease, buf)
	o.Uncounted()
	o.stream, o.moved = s, 0
	start(o)
	s.core.PostPending()
	err := o.Await(ctx)
	moved := o.moved
	o.Release()
	return moved, err
}

func (o *op) end(err error) {
	writer := &o.stream.writer
	writing := o.link.In(&writer.writes)
	writer.queue.Remove(&o.entry)
	o.link.Leave()
	o.Complete(err)
	if writing && writer.writes.Empty() {
		writer.endpoint.BecameIdle()
	}
}

// GiveUp implements [core.Operation].
func (o *op) GiveUp(ctx context.Context) { o.end(ctx.Err()) }

// Recycle implements [core.Operation].
func (o *op) Recycle() {
	w := o.stream.worker
	o.stream = nil
	w.ops.Put(o)
}
