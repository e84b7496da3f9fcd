package msg

import (
	"context"
	"errors"
	"math"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucs"
)

const receiveName = "receive"

// Info describes a tagged message. It is ucp.TagInfo.
type Info struct {
	Tag    uint64
	Length int
}

// Destination says which message a receive wants, and where that goes.
type Destination struct {
	Active    bool
	Tag, Mask uint64
	Data      mem.Buffer
	// Claim leaves a payload that does not fit Data for [Message.StartRead]. An active
	// message's header is then appended to Header[:0].
	Claim  bool
	Header []byte
	// From is the one endpoint whose messages count, or nil.
	From *core.Endpoint
}

// Recv waits for a message. With an error the result is zero, unless that is ucs.ErrTruncated.
func (w *Worker) Recv(ctx context.Context, d *Destination) (Message, error) {
	if err := ctx.Err(); err != nil {
		return Message{}, w.core.Wrap("receive", err)
	}
	w.core.Lock()
	return w.recvAndUnlock(ctx, d)
}

// StartRecv starts a Recv.
func (w *Worker) StartRecv(d *Destination) (core.Handle, error) {
	w.core.Lock()
	defer w.core.Unlock()
	r, err := w.post(d)
	if err != nil {
		return core.Handle{}, err
	}
	return r.Handle(), nil
}

// RecvTag is Recv for a tagged message and one buffer.
func (w *Worker) RecvTag(ctx context.Context, tag, mask uint64, buf []byte) (Info, error) {
	if err := ctx.Err(); err != nil {
		return Info{}, w.core.Wrap("receive", err)
	}
	w.core.Lock()
	if w.direct.hot != nil {
		if info, received := w.recvTagDirect(tag, mask, buf, true); received {
			w.core.Unlock()
			return info, nil
		}
	}
	defer w.core.Unlock()
	r, err := w.postTag(tag, mask, buf)
	if err != nil {
		return Info{}, err
	}
	err = r.Await(ctx)
	info := r.Info()
	r.Release()
	if err != nil && !errors.Is(err, ucs.ErrTruncated) {
		info = Info{}
	}
	return info, err
}

// StartRecvTag starts a RecvTag. If that succeeds at once, it returns the result too.
func (w *Worker) StartRecvTag(tag, mask uint64, buf []byte) (core.Handle, Info, error) {
	w.core.Lock()
	if w.direct.hot != nil {
		if ticket := w.core.NextTicket(); ticket != 0 {
			if info, received := w.recvTagDirect(tag, mask, buf, false); received {
				h := w.core.TakeTicket(ticket)
				w.core.Unlock()
				return h, info, nil
			}
		}
	}
	var h core.Handle
	r, err := w.postTag(tag, mask, buf)
	if err == nil {
		h = r.Handle()
	}
	w.core.Unlock()
	return h, Info{}, err
}

// ActiveDestination returns the destination of an active message.
func ActiveDestination(id uint16, header, buf []byte) *Destination {
	return &Destination{Active: true, Tag: uint64(id), Mask: math.MaxUint64, Data: mem.Contiguous(buf), Claim: true, Header: header}
}

// AnyActiveDestination is ActiveDestination for any id.
func AnyActiveDestination(header, buf []byte) *Destination {
	return &Destination{Active: true, Data: mem.Contiguous(buf), Claim: true, Header: header}
}

// RecvActive is Recv for an active message. It returns the parts of a [Message] one by one,
// as a copy of the struct would stall on the very stores that have filled it.
func (w *Worker) RecvActive(ctx context.Context, id uint16, header, buf []byte) (
	length int, _ []byte, from *core.Endpoint, payload uint64, err error,
) {
	if err := ctx.Err(); err != nil {
		return 0, nil, nil, 0, w.core.Wrap("receive", err)
	}
	w.core.Lock()
	if w.direct.hot != nil {
		if length, header, from := w.recvActiveDirect(id, header, buf); from != nil {
			w.core.Unlock()
			return length, header, from, 0, nil
		}
	}
	m, err := w.recvAndUnlock(ctx, ActiveDestination(id, header, buf))
	return m.Length, m.Header, m.From, m.Payload, err
}

func (w *Worker) recvAndUnlock(ctx context.Context, d *Destination) (Message, error) {
	defer w.core.Unlock()
	r, err := w.post(d)
	if err != nil {
		return Message{}, err
	}
	err = r.Await(ctx)
	m := r.Result()
	r.Release()
	return m, err
}

// post starts a receive, which takes the oldest message that it matches or waits for one.
func (w *Worker) post(to *Destination) (*Receive, error) {
	w.core.PollIfDue()
	if err := w.core.Usable(); err != nil {
		return nil, w.core.Wrap("receive", err)
	}
	r := w.newReceive(receiveName)
	r.claim = to.Claim
	w.core.Leases.Take(&r.Lease, &to.Data, to.Header[:cap(to.Header)])
	if to.From == nil {
		w.matchOrWait(r, w.inboxOf(to.Active), match.Pattern{Tag: to.Tag, Mask: to.Mask})
	} else {
		stateOf(to.From).post(r, to)
	}
	return r, nil
}

// postTag is post for the commonest receive, with a shortcut that makes no calls.
func (w *Worker) postTag(tag, mask uint64, buf []byte) (*Receive, error) {
	r := w.receives.Next()
	if r == nil || !r.IsBoundTo(receiveName, nil) || !w.tagged.messages.Empty() || w.core.PollDue() || w.core.Usable() != nil {
		return w.post(&Destination{Tag: tag, Mask: mask, Data: mem.Contiguous(buf)})
	}
	w.core.CountShortcut()
	w.receives.Pop()
	r.Activate()
	w.core.Leases.TakeContiguous(&r.Lease, buf)
	w.tagged.receives.Add(&r.place, r, match.Pattern{Tag: tag, Mask: mask})
	return r, nil
}

func (w *Worker) matchOrWait(r *Receive, box *inbox, p match.Pattern) {
	var d *recvDesc
	if !box.messages.Empty() {
		d = box.messages.Find(p)
	}
	if d == nil {
		box.receives.Add(&r.place, r, p)
		return
	}
	from := d.from.core
	w.backlog.ledger.Taken(d.group(), p.Mask)
	d.dequeue()
	d.match(r)
	from.PostPending()
}

// Probe describes the tagged message that a receive would match now.
func (w *Worker) Probe(tag, mask uint64) (info Info, found bool, err error) {
	w.core.Lock()
	defer w.core.Unlock()
	if w.core.Closed() {
		return info, false, w.core.Wrap("probe", ucs.ErrClosed)
	}
	w.core.Progress()
	if d := w.tagged.messages.Find(match.Pattern{Tag: tag, Mask: mask}); d != nil {
		return d.info(), true, nil
	}
	return info, false, nil
}
