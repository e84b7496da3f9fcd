package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// team is one rank's view of the job.
type team struct {
	worker *ucp.Worker
	rank   int
	peers  []*ucp.Endpoint // by rank; our own is nil
}

// The ids of the active messages, which carry JSON.
const (
	idHello uint16 = iota
	idAddresses
	idReport
	idDone
)

// hello introduces a rank on an endpoint that it has made.
type hello struct {
	Rank    int
	Address []byte // only for rank 0
}

// connect makes one endpoint for each pair of ranks, from the higher to the lower.
func (t *team) connect(ctx context.Context, root string) error {
	if t.rank == 0 {
		return t.introduce(ctx, root)
	}
	var err error
	if t.peers[0], err = t.dial(ctx, root); err != nil {
		return err
	}
	if err := send(ctx, t.peers[0], idHello, hello{t.rank, t.worker.Address()}); err != nil {
		return err
	}
	addresses, _, err := receive[[][]byte](ctx, t.worker, idAddresses)
	if err != nil {
		return err
	}
	// Downwards, so that not all ranks call on the same one at once.
	for rank := t.rank - 1; rank > 0; rank-- {
		if t.peers[rank], err = t.worker.Connect(ctx, addresses[rank]); err != nil {
			return err
		}
		if err := send(ctx, t.peers[rank], idHello, hello{Rank: t.rank}); err != nil {
			return err
		}
	}
	for range t.peers[t.rank+1:] {
		if _, err := t.greet(ctx); err != nil {
			return err
		}
	}
	return nil
}

// introduce gathers the worker addresses at rank 0, and hands them round.
func (t *team) introduce(ctx context.Context, root string) error {
	listener, err := t.worker.Listen(root)
	if err != nil {
		return err
	}
	addresses := make([][]byte, len(t.peers))
	for i := range t.peers[1:] {
		if _, err := listener.Accept(ctx); err != nil {
			return fmt.Errorf("%d of %d ranks have come: %w", i+1, len(t.peers), err)
		}
		h, err := t.greet(ctx)
		if err != nil {
			return err
		}
		addresses[h.Rank] = h.Address
	}
	for rank := 1; rank < len(t.peers); rank++ {
		if err := send(ctx, t.peers[rank], idAddresses, addresses[:rank]); err != nil {
			return err
		}
	}
	return listener.Close()
}

// dial waits for rank 0, which may start last or be busy with other ranks.
func (t *team) dial(ctx context.Context, root string) (*ucp.Endpoint, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		ep, err := t.worker.Dial(ctx, root)
		if !errors.Is(err, ucs.ErrUnreachable) && !errors.Is(err, ucs.ErrTimeout) {
			return ep, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// greet learns which rank is at the other end of an endpoint.
func (t *team) greet(ctx context.Context) (hello, error) {
	h, from, err := receive[hello](ctx, t.worker, idHello)
	if err != nil {
		return h, err
	}
	if h.Rank <= t.rank || h.Rank >= len(t.peers) || t.peers[h.Rank] != nil {
		return h, fmt.Errorf("did not expect rank %d; does another job use the same port?", h.Rank)
	}
	t.peers[h.Rank] = from
	return h, nil
}

func send[T any](ctx context.Context, to *ucp.Endpoint, id uint16, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return to.SendActive(ctx, id, nil, payload)
}

func receive[T any](ctx context.Context, w *ucp.Worker, id uint16) (value T, from *ucp.Endpoint, err error) {
	m, err := w.RecvActive(ctx, id, nil, nil)
	if err != nil {
		return value, nil, err
	}
	const most = 256 << 20 // the length is only the sender's word
	if m.Length > most {
		return value, nil, errors.Join(fmt.Errorf("a rank announced a message of %d bytes", m.Length), m.Close())
	}
	payload := make([]byte, m.Length)
	if err = m.Read(ctx, payload); err == nil {
		err = json.Unmarshal(payload, &value)
	}
	return value, m.From, err
}
