package ucp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// loopback serves emulated atomics on memory whose atomic domain is an adapter.
// The CPU's would not be atomic against that adapter's, so they go through the
// worker's own endpoint to itself, built from 64-bit compare-swap.
type loopback struct {
	running sync.WaitGroup
	pending int // under the worker's lock

	mu       sync.Mutex // held for one atomic
	endpoint *Endpoint
}

// maxLoopback bounds the goroutines that wait for the loopback.
const maxLoopback = 64 * maxUnanswered

func (e *Endpoint) serveOnDevice(mem *Memory, m wire.Atomic) bool {
	w := e.worker
	unsupported := reply{id: wire.IDControl, refusal: wire.Unsupported, request: m.Request}
	if w.self.pending >= maxLoopback && !e.foreign {
		return e.owe(unsupported)
	}
	w.self.pending++
	if e.applying++; e.foreign {
		e.throttle()
	}
	w.self.running.Go(func() {
		old, err := w.self.apply(w, mem, m)
		w.mu.Lock()
		defer w.unlock()
		w.self.pending--
		e.applying--
		answer := atomicReply(m, old)
		switch {
		case e.err != nil, err != nil && w.closing: // the endpoint's end says it
			return
		case errors.Is(err, ucs.ErrAccess):
			answer = refuse(m.Request)
		case err != nil:
			answer = unsupported
			w.context.log.Warn("emulating a peer's atomic", zap.Error(err))
		}
		if !e.owe(answer) {
			e.violation("too many requests")
		}
		e.pumpNow()
	})
	return true
}

func (lb *loopback) connect(ctx context.Context, w *Worker) error {
	if lb.endpoint != nil && lb.endpoint.Err() == nil {
		return nil
	}
	future, err := w.startConnect(w.Address(), origin{loopback: true})
	if err == nil {
		lb.endpoint, err = future.Wait(ctx)
	}
	return err
}

func (lb *loopback) apply(w *Worker, mem *Memory, m wire.Atomic) (old uint64, err error) {
	lb.mu.Lock()
	defer lb.mu.Unlock()
	ctx := context.Background() // the peer timeout bounds each step
	if err := lb.connect(ctx, w); err != nil {
		return 0, err
	}
	r, err := lb.endpoint.Import(ctx, mem.key)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	offset, shift, mask := m.Address&^7-r.base, m.Address%8*8, ^uint64(0)>>(64-8*m.Size)
	if !r.permits(0, offset, 8) {
		return 0, fmt.Errorf("%w: the adapter needs the whole 8-byte word to be inside the region", ucs.ErrUnsupported)
	}
	// Emulating this one too would come back here.
	if plan, err := r.Explain(OpCompareSwap, make([]byte, 8)); err != nil || plan.Emulated {
		return 0, fmt.Errorf("%w: no loopback through the adapter: %q", ucs.ErrUnsupported, plan.RuledOut)
	}
	for guess := uint64(0); ; {
		old = guess >> shift & mask
		next := guess&^(mask<<shift) | word.Next(m.Op, old, m.Operand, m.Compare)&mask<<shift
		held, err := r.CompareSwap64(ctx, offset, guess, next)
		if err != nil || held == guess {
			return old, err
		}
		guess = held
	}
}
