package rma

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// loopback serves emulated atomics on memory whose atomic domain is an adapter. The CPU's
// atomics would not be atomic against that adapter's. So each is built from the adapter's
// 64-bit compare-swap, over an endpoint from the worker to itself.
type loopback struct {
	connect func(context.Context) (*core.Endpoint, error)
	running sync.WaitGroup
	pending int // goroutines; under the worker's lock

	mu       sync.Mutex // held for one atomic, without the worker's lock
	endpoint *core.Endpoint
}

// maxLoopback bounds the goroutines that wait for the loopback.
const maxLoopback = 64 * maxUnanswered

// serveOnAdapter is the end of [serveAtomic] for such memory.
func (s *responder) serveOnAdapter(region *mem.Region, m wire.Atomic) bool {
	ce, lb := s.endpoint.core, &s.endpoint.worker.loopback
	w := ce.Worker()
	unsupported := reply{id: wire.IDControl, refusal: wire.Unsupported, request: m.Request}
	if lb.pending >= maxLoopback && ce.Can(core.Refusals) {
		return s.queueReply(unsupported)
	}
	lb.pending++
	s.onAdapter++
	s.pace()
	lb.running.Go(func() {
		old, err := lb.apply(region, m)
		w.Lock()
		defer w.Unlock()
		lb.pending--
		s.onAdapter--
		answer := atomicReply(m, old)
		switch {
		case ce.Err() != nil, err != nil && w.Closing(): // the peer learns of the endpoint's end
			return
		case errors.Is(err, ucs.ErrAccess):
			answer = refusal(m.Request)
		case err != nil:
			answer = unsupported
			w.Log.Warn("emulating a peer's atomic", zap.Error(err))
		}
		if allowed := s.queueReply(answer); !allowed {
			ce.Violation("too many requests")
		}
		ce.PostPending()
	})
	return true
}

func (lb *loopback) connected() bool {
	if lb.endpoint == nil {
		return false
	}
	select {
	case <-lb.endpoint.Done():
		return false
	default:
		return true
	}
}

func (lb *loopback) importRegion(ctx context.Context, region *mem.Region) (r *Remote, err error) {
	if !lb.connected() {
		lb.endpoint, err = lb.connect(ctx)
		if err != nil {
			return nil, err
		}
	}
	request, err := StartImport(lb.endpoint, region.Key())
	if err != nil {
		return nil, err
	}
	op, err := request.Claim(ctx)
	if op != nil {
		r = op.(*Import).Result
		request.ReleaseAndUnlock()
	}
	return r, err
}

func (lb *loopback) apply(region *mem.Region, m wire.Atomic) (old uint64, err error) {
	lb.mu.Lock()
	defer lb.mu.Unlock()
	ctx := context.Background() // the peer timeout bounds each step
	defer func() {
		// An access to a region that was closed meanwhile has broken the queue pair, though
		// the endpoint may not have ended yet. The next atomic must not get its error.
		if lb.endpoint != nil && errors.Is(err, ucs.ErrPeerFailed) {
			_ = lb.endpoint.Close() // it has nothing to deliver
			lb.endpoint = nil
		}
	}()
	r, err := lb.importRegion(ctx, region)
	if err != nil {
		return 0, err
	}
	defer r.Close()

	offset, shift, mask := m.Address&^7-r.base, m.Address%8*8, ^uint64(0)>>(64-8*m.Size)
	if !r.permits(0, offset, 8) {
		return 0, fmt.Errorf("%w: the adapter needs the whole 8-byte word to be inside the region", ucs.ErrUnsupported)
	}
	// If the compare-swap were emulated too, it would come back here.
	if plan, err := r.Explain(OpCompareSwap, make([]byte, 8)); err != nil || plan.Emulated {
		return 0, fmt.Errorf("%w: no loopback through the adapter: %q", ucs.ErrUnsupported, plan.RuledOut)
	}
	for guess := uint64(0); ; {
		old = guess >> shift & mask
		next := guess&^(mask<<shift) | word.Next(m.Op, old, m.Operand, m.Compare)&mask<<shift
		swap := CompareSwap(8, offset, guess, next)
		held, err := r.Atomic(ctx, &swap)
		if err != nil || held == guess {
			return old, err
		}
		guess = held
	}
}
