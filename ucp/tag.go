package ucp

import (
	"context"
	"math"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// ExactMask makes a receive match one tag only.
const ExactMask uint64 = math.MaxUint64

// TagInfo describes a tagged message as it was sent.
type TagInfo struct {
	Tag    uint64 // with the bits that the mask left out
	Length int    // which exceeds the buffer's after ucs.ErrTruncated
}

// SendTag sends data to whichever receive of the peer's worker matches tag. An
// endpoint's messages are matched in the order that they were sent.
//
// It returns when data is free, which says nothing about delivery. For a large
// message, or when the peer holds too many unmatched ones, that is only after a
// receive has matched. A send that is given up may still be delivered.
//
// If data lies in a [Memory] with RemoteRead, the peer may get that region's key.
func (e *Endpoint) SendTag(ctx context.Context, tag uint64, data []byte) error {
	return msg.SendShort(ctx, (*core.Endpoint)(e), wire.IDTag, tag, data)
}

// SendTagSync is [Endpoint.SendTag], and returns only after a receive has matched.
func (e *Endpoint) SendTagSync(ctx context.Context, tag uint64, data []byte) error {
	return msg.Send(ctx, e.core(), &msg.Outgoing{Tag: tag, Data: mem.Contiguous(data), Sync: true})
}

// SendTagVector is [Endpoint.SendTag] for the concatenation of parts.
func (e *Endpoint) SendTagVector(ctx context.Context, tag uint64, parts [][]byte) error {
	return msg.Send(ctx, e.core(), &msg.Outgoing{Tag: tag, Data: mem.Scattered(parts)})
}

// StartSendTag starts an [Endpoint.SendTag]. Behind an operation that has not been
// waited for, it may be held back until the next Wait or Flush, or for a
// millisecond, so that a burst travels together.
func (e *Endpoint) StartSendTag(tag uint64, data []byte) (req Request, err error) {
	req.handle, err = msg.StartSendShort((*core.Endpoint)(e), wire.IDTag, tag, data)
	return req, err
}

// StartSendTagSync starts an [Endpoint.SendTagSync].
func (e *Endpoint) StartSendTagSync(tag uint64, data []byte) (Request, error) {
	return request(msg.StartSend(e.core(), &msg.Outgoing{Tag: tag, Data: mem.Contiguous(data), Sync: true}))
}

// StartSendTagVector starts an [Endpoint.SendTagVector].
func (e *Endpoint) StartSendTagVector(tag uint64, parts [][]byte) (Request, error) {
	return request(msg.StartSend(e.core(), &msg.Outgoing{Tag: tag, Data: mem.Scattered(parts)}))
}

// RecvTag fills buf with the oldest message, from any peer, whose tag equals tag
// in the bits of mask. A message that is too long is used up, and gives its
// TagInfo with ucs.ErrTruncated.
//
// If ctx ends before a message has matched, nothing is lost. One that has matched
// gets 100 ms more to arrive, and is used up even if it does not.
//
// If buf lies in a [Memory] with RemoteWrite, the sender may get that region's key
// and write to buf itself; after an error it may do so until the region is closed.
func (w *Worker) RecvTag(ctx context.Context, tag, mask uint64, buf []byte) (TagInfo, error) {
	info, err := w.messages.RecvTag(ctx, tag, mask, buf)
	return TagInfo(info), err
}

// RecvTagVector is [Worker.RecvTag] into the concatenation of parts.
func (w *Worker) RecvTagVector(ctx context.Context, tag, mask uint64, parts [][]byte) (TagInfo, error) {
	m, err := w.messages.Recv(ctx, &msg.Destination{Tag: tag, Mask: mask, Data: mem.Scattered(parts)})
	return TagInfo(m.Info), err
}

// StartRecvTag starts a [Worker.RecvTag]. Receives match in the order that they
// were started. To cancel one, wait for it with a context that has ended.
func (w *Worker) StartRecvTag(tag, mask uint64, buf []byte) (Future[TagInfo], error) {
	h, info, err := w.messages.StartRecvTag(tag, mask, buf)
	return Future[TagInfo]{h, TagInfo(info)}, err
}

// StartRecvTagVector starts a [Worker.RecvTagVector].
func (w *Worker) StartRecvTagVector(tag, mask uint64, parts [][]byte) (Future[TagInfo], error) {
	return future[TagInfo](w.messages.StartRecv(&msg.Destination{Tag: tag, Mask: mask, Data: mem.Scattered(parts)}))
}

// ProbeTag describes the message that a receive would match now, and leaves it.
func (w *Worker) ProbeTag(tag, mask uint64) (info TagInfo, found bool, err error) {
	next, found, err := w.messages.Probe(tag, mask)
	return TagInfo(next), found, err
}

// ClaimTag matches a message as [Worker.RecvTag] does, and leaves its payload for
// a buffer that the caller picks once the length is known.
func (w *Worker) ClaimTag(ctx context.Context, tag, mask uint64) (Message, error) {
	m, err := w.messages.Recv(ctx, &msg.Destination{Tag: tag, Mask: mask, Claim: true})
	return messageOf(m), err
}

// StartClaimTag starts a [Worker.ClaimTag].
func (w *Worker) StartClaimTag(tag, mask uint64) (Future[Message], error) {
	return future[Message](w.messages.StartRecv(&msg.Destination{Tag: tag, Mask: mask, Claim: true}))
}

// RecvTag is [Worker.RecvTag] for this peer's messages alone. It gives those that have
// arrived, and after them the endpoint's error. While it waits, the peer timeout runs: the
// peer's library must answer, however long its program takes to send.
func (e *Endpoint) RecvTag(ctx context.Context, tag, mask uint64, buf []byte) (TagInfo, error) {
	info, err := msg.RecvTagFrom(ctx, e.core(), tag, mask, buf)
	return TagInfo(info), err
}

// StartRecvTag starts an [Endpoint.RecvTag].
func (e *Endpoint) StartRecvTag(tag, mask uint64, buf []byte) (Future[TagInfo], error) {
	return future[TagInfo](msg.StartRecvFrom(e.core(), &msg.Destination{Tag: tag, Mask: mask, Data: mem.Contiguous(buf)}))
}
