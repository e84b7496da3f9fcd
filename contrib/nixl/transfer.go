package nixl

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// Transfer pairs local buffers with ranges of a peer's memory. All pairs are checked before
// any moves, and they move in no order. A transfer that fails after that may be partly applied.
type Transfer struct {
	// Local has a buffer of the same length for each descriptor. Any slice will do, but
	// one in a [Memory] of the agent spares an adapter a registration.
	Local [][]byte
	// Remote's descriptors must each lie within one of the peer's regions.
	Remote DescList
	// Notification, if not nil, reaches the peer only if and when all has moved.
	Notification []byte
}

// Read fills the local buffers from a peer's memory. When it returns, for whatever reason,
// nothing touches them again.
func (a *Agent) Read(ctx context.Context, peer string, t Transfer) error {
	return wrap("read", peer, a.transfer(ctx, peer, t, func(ep *ucp.Endpoint, b ucp.Batch) error { return ep.GetBatch(ctx, b) }))
}

// Write is [Agent.Read] in the other direction. Without a notification, it returns once the peer's
// program can see the bytes, which may then be told by other means.
func (a *Agent) Write(ctx context.Context, peer string, t Transfer) error {
	return wrap("write", peer, a.transfer(ctx, peer, t, func(ep *ucp.Endpoint, b ucp.Batch) error {
		if b.Notice != nil && t.Remote.Kind == DRAM {
			return ep.PutBatch(ctx, b)
		}
		// An adapter need not order a write to a GPU before a message to the host, so that
		// follows the flush, as in NIXL.
		if err := ep.PutBatch(ctx, ucp.Batch{Blocks: b.Blocks}); err != nil {
			return err
		}
		if err := ep.Flush(ctx); err != nil || b.Notice == nil {
			return err
		}
		return ep.SendActive(ctx, b.Notice.ID, nil, b.Notice.Payload)
	}))
}

func (a *Agent) transfer(ctx context.Context, peer string, t Transfer, move func(*ucp.Endpoint, ucp.Batch) error) error {
	if err := t.check(); err != nil {
		return err
	}
	return a.use(ctx, peer, func(ep *ucp.Endpoint, regions regionTable) error {
		batch := ucp.Batch{Blocks: make([]ucp.Block, len(t.Local))}
		for i, d := range t.Remote.Descs {
			block := &batch.Blocks[i]
			r, err := regions.find(place{t.Remote.Kind, d})
			if err == nil {
				block.Remote, err = r.importOn(ctx, ep)
			}
			if err != nil {
				return fmt.Errorf("descriptor %d: %w", i, err)
			}
			block.Offset, block.Data = d.Address-r.Address, t.Local[i]
		}
		if t.Notification != nil {
			batch.Notice = &ucp.Notice{ID: notificationID, Payload: encodeNotification(a.name, t.Notification)}
		}
		return move(ep, batch)
	})
}

func (t *Transfer) check() error {
	if len(t.Local) != len(t.Remote.Descs) {
		return fmt.Errorf("%w: %d local buffers for %d descriptors", ucs.ErrInvalid, len(t.Local), len(t.Remote.Descs))
	}
	for i, d := range t.Remote.Descs {
		if uint64(len(t.Local[i])) != d.Length {
			return fmt.Errorf("%w: descriptor %d has %d bytes, and its local buffer %d", ucs.ErrInvalid, i, d.Length, len(t.Local[i]))
		}
	}
	return checkLength(len(t.Notification))
}
