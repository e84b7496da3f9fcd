package msg

import (
	"context"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
)

// This file has the receives that belong to one endpoint. They wait in the worker's inboxes among
// the others, so that all match in the order of their posting.

// errLostOrphans takes the place of an endpoint's error, which could say that nothing is missing.
var errLostOrphans = fmt.Errorf("%w: %w: the endpoint has ended, and messages that it left unread were discarded; see %s",
	ucs.ErrPeerFailed, ucs.ErrLimit, settings.MaxUnexpected.Name())

func workerOf(ce *core.Endpoint) *Worker { return ce.Worker().Service(slot).(*Worker) }

// RecvFrom is [Worker.Recv] for the messages of one endpoint.
func RecvFrom(ctx context.Context, ce *core.Endpoint, d *Destination) (Message, error) {
	d.From = ce
	return workerOf(ce).Recv(ctx, d)
}

// StartRecvFrom starts a RecvFrom.
func StartRecvFrom(ce *core.Endpoint, d *Destination) (core.Handle, error) {
	d.From = ce
	return workerOf(ce).StartRecv(d)
}

// RecvTagFrom is RecvFrom for a tagged message and one buffer.
func RecvTagFrom(ctx context.Context, ce *core.Endpoint, tag, mask uint64, buf []byte) (Info, error) {
	if err := ctx.Err(); err != nil {
		return Info{}, ce.Wrap(receiveName, err)
	}
	w := workerOf(ce)
	w.core.Lock()
	if w.direct.isHot(ce) {
		if info, received := w.recvTagDirect(tag, mask, buf, true); received {
			w.core.Unlock()
			return info, nil
		}
	}
	m, err := w.recvAndUnlock(ctx, &Destination{Tag: tag, Mask: mask, Data: mem.Contiguous(buf), From: ce})
	return m.Info, err
}

// RecvActiveFrom is RecvFrom for an active message with one id.
func RecvActiveFrom(ctx context.Context, ce *core.Endpoint, id uint16, header, buf []byte) (Message, error) {
	if err := ctx.Err(); err != nil {
		return Message{}, ce.Wrap(receiveName, err)
	}
	w := workerOf(ce)
	w.core.Lock()
	if w.direct.isHot(ce) {
		if length, header, from := w.recvActiveDirect(id, header, buf); from != nil {
			w.core.Unlock()
			return Message{Info: Info{Tag: uint64(id), Length: length}, Header: header, From: from}, nil
		}
	}
	d := ActiveDestination(id, header, buf)
	d.From = ce
	return w.recvAndUnlock(ctx, d)
}

func (e *endpoint) post(r *Receive, to *Destination) {
	w, ce := e.worker, e.core
	r.SetEndpoint(ce)
	e.posted.Push(&r.peerLink, r)
	w.matchOrWait(r, w.inboxOf(to.Active), match.Pattern{Tag: to.Tag, Mask: to.Mask, Source: ce.ID()})
	switch {
	case e.lostOrphans:
		r.failIfUnmatched(errLostOrphans)
	case ce.Ended():
		r.failIfUnmatched(ce.Err())
	case r.Active():
		ce.Watch()
	}
}

func (e *endpoint) failPosted(err error) {
	for _, r := range e.posted.Snapshot() {
		r.failIfUnmatched(err)
	}
}

func (r *Receive) failIfUnmatched(err error) {
	if unmatched := r.place.Remove(); !unmatched {
		return
	}
	if errors.Is(err, ucs.ErrPeerClosed) || errors.Is(err, ucs.ErrClosed) { // as the end of a stream is no error
		r.Uncounted()
	}
	r.Complete(err)
}

// DiscardUnread drops the messages of an endpoint that no receive has matched, and counts them.
func DiscardUnread(ce *core.Endpoint) (count int) {
	ce.Worker().Lock()
	defer ce.Worker().Unlock()
	for e := stateOf(ce); !e.unmatched.Empty(); count++ {
		d := e.unmatched.Front()
		d.dequeue()
		d.match(e.worker.newDiscard())
	}
	ce.PostPending()
	return count
}
