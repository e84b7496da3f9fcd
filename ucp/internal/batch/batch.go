// Package batch performs a batch of puts or gets, and then sends its notice.
package batch

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// Notice is the active message that follows a batch. It is ucp.Notice.
type Notice struct {
	ID      uint16
	Header  []byte
	Payload []byte
}

// Run performs a batch, whose notice may be nil. It takes the worker's lock.
func Run(ctx context.Context, e *core.Endpoint, op rma.Op, blocks rma.Blocks, notice *Notice) error {
	if err := ctx.Err(); err != nil {
		return e.Wrap(op.String(), err)
	}
	w := e.Worker()
	w.Lock()
	defer w.Unlock()
	r, err := submit(e, op, blocks, notice)
	if err != nil {
		return e.Wrap(op.String(), err)
	}
	return r.Consume(ctx)
}

// Start starts a Run.
func Start(e *core.Endpoint, op rma.Op, blocks rma.Blocks, notice *Notice) (core.Handle, error) {
	w := e.Worker()
	w.Lock()
	defer w.Unlock()
	r, err := submit(e, op, blocks, notice)
	if err != nil {
		return core.Handle{}, e.Wrap(op.String(), err)
	}
	return r.Handle(), nil
}

func submit(e *core.Endpoint, op rma.Op, blocks rma.Blocks, notice *Notice) (*core.Request, error) {
	if err := e.Usable(); err != nil {
		return nil, err
	}
	if notice != nil {
		if err := msg.CheckHeader(e, notice.Header); err != nil {
			return nil, err
		}
	}
	t, err := rma.NewBatch(e, op, blocks)
	if err != nil {
		return nil, err
	}
	if notice == nil {
		t.Submit()
		return &t.Request, nil
	}
	m := msg.Outgoing{Active: true, Tag: uint64(notice.ID), Header: notice.Header, Data: mem.Contiguous(notice.Payload)}
	r := msg.SendAfter(e, &t.Request, op.String(), &m)
	r.TakeJobs()
	t.Submit()
	e.PostPending() // the blocks may have landed already
	return r, nil
}
