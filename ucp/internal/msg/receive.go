package msg

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucs"
)

// Receive is the request of a receive, or of reading a message that was claimed.
type Receive struct {
	core.Request
	worker *Worker

	result Message
	claim  bool                   // see [Destination]
	place  match.Receive[Receive] // in the inbox, until a message matches
	// peerLink is in the list of the one endpoint that the receive is for, if any, until it is recycled.
	peerLink list.Link[*Receive]

	// desc is set, and link is in its endpoint's list, while the receive waits for the rest
	// of an eager message.
	desc *recvDesc
	link list.Link[*Receive]
}

func (w *Worker) newReceive(name string) *Receive {
	r := w.receives.Get()
	r.worker = w
	w.core.Start(&r.Request, r, name, nil)
	return r
}

// newDiscard returns a receive that has no buffer, and whose error nobody sees.
func (w *Worker) newDiscard() *Receive {
	r := w.newReceive("read")
	r.Release()
	return r
}

// Result returns the message. With an error it is zero, unless that is ucs.ErrTruncated.
// The caller holds the lock.
func (r *Receive) Result() Message {
	if err := r.Err(); err != nil && !errors.Is(err, ucs.ErrTruncated) {
		return Message{}
	}
	return r.result
}

// Info is the part of Result for a tagged receive, whatever the error.
func (r *Receive) Info() Info { return r.result.Info }

// takes reports whether r, which may be nil, uses up a payload of this length.
func (r *Receive) takes(length uint64) bool {
	return r != nil && (!r.claim || length <= uint64(r.Lease.Len()))
}

// write copies data into the buffer. After a fault the receive goes on to its end without
// the bytes, as the sender has done nothing wrong.
func (r *Receive) write(offset int, data []byte) { r.Fail(r.Lease.Write(offset, data)) }

// awaitRest makes r wait for the parts of d that have yet to come.
func (r *Receive) awaitRest(d *recvDesc) {
	r.desc, d.receiver = d, r
	d.from.receives.Push(&r.link, r)
	d.from.core.Watch()
}

// abandon ends the receive, with err unless that is nil. If parts of its message are still
// to come, they go nowhere.
func (r *Receive) abandon(err error) {
	r.place.Remove()
	if d := r.desc; d != nil {
		r.desc, d.receiver = nil, nil
		r.link.Leave()
		d.from.noteIfIdle()
	}
	r.Complete(err)
}

// GiveUp implements [core.Operation].
func (r *Receive) GiveUp(ctx context.Context) {
	if r.desc != nil { // a message that has matched is lost unless it arrives
		r.WaitForGrace(ctx, grace.Message)
	}
	if r.Active() {
		r.abandon(ctx.Err())
	}
}

// Recycle implements [core.Operation].
func (r *Receive) Recycle() {
	if r.claim { // otherwise only the Info was set
		r.result, r.claim = Message{}, false
	}
	r.peerLink.Leave()
	r.worker.receives.Put(r)
}
