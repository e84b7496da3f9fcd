package core

import (
	"cmp"
	"context"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucs"
)

// incoming holds the endpoints that peers have made by our address, until the program accepts
// them. Most programs never do, so until the first Accept one that has ended is kept only for
// what it has left unread.
type incoming struct {
	waiting   list.List[*Endpoint]
	ended     []*Endpoint // among those, in the order of their ends
	accepting bool
	arrived   chan struct{}
}

// MarkIncoming offers the endpoint to [Worker.Accept], once its handshake has succeeded.
func (e *Endpoint) MarkIncoming() { e.incoming = new(list.Link[*Endpoint]) }

func (in *incoming) noteEstablished(e *Endpoint) {
	if e.incoming != nil && !e.incoming.Listed() {
		in.waiting.Push(e.incoming, e)
		in.signal()
	}
}

func (in *incoming) signal() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

func (in *incoming) noteEnded(e *Endpoint) {
	if e.incoming == nil || !e.incoming.Listed() {
		return
	}
	unwanted := func(e *Endpoint) bool { return !in.accepting && !e.Status().Unread }
	if unwanted(e) {
		in.remove(e)
	} else {
		in.ended = append(in.ended, e)
	}
	for len(in.ended) > e.worker.Settings.Backlog || len(in.ended) > 0 && unwanted(in.ended[0]) {
		in.remove(in.ended[0])
	}
}

func (in *incoming) remove(e *Endpoint) {
	e.incoming.Leave()
	e.incoming = nil
	if i := slices.Index(in.ended, e); i >= 0 {
		in.ended = slices.Delete(in.ended, i, i+1)
	}
}

// Accept returns the oldest endpoint that a peer has made by our address. It takes the lock.
func (w *Worker) Accept(ctx context.Context) (*Endpoint, error) {
	for ctx.Err() == nil && w.life.Err() == nil {
		if e := w.takeIncoming(); e != nil {
			return e, nil
		}
		select {
		case <-w.incoming.arrived:
		case <-ctx.Done():
		case <-w.life.Done():
		}
	}
	w.incoming.signal() // it may have taken another caller's
	return nil, &ucs.OpError{Op: "accept", Err: cmp.Or(ctx.Err(), ucs.ErrClosed)}
}

func (w *Worker) takeIncoming() *Endpoint {
	w.Lock()
	defer w.UnlockUnchanged()
	in := &w.incoming
	in.accepting = true
	e := in.waiting.Front()
	if e != nil {
		in.remove(e)
	}
	if !in.waiting.Empty() {
		in.signal()
	}
	return e
}
