package rma

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// loopback serves emulated atomics on memory whose atomic domain is an adapter. The CPU's
// atomics would not be atomic against that adapter's. So the adapter performs each,
// over an endpoint from the worker to itself.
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
			answer.attempted = errors.Is(err, ucs.ErrOutcomeUnknown)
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
		// the endpoint may not have ended yet. The next atomic must not get its error. And an
		// endpoint that was made while the adapter's port was down would never get a lane there.
		if lb.endpoint != nil && (errors.Is(err, ucs.ErrPeerFailed) || errors.Is(err, ucs.ErrUnsupported)) {
			_ = lb.endpoint.Close() // it has nothing to deliver
			lb.endpoint = nil
		}
	}()
	r, err := lb.importRegion(ctx, region)
	if err != nil {
		return 0, err
	}
	defer r.Close()

	// If it were emulated again, it would come back here.
	if plan, err := r.Explain(OpCompareSwap, make([]byte, 8)); err != nil || plan.Emulated {
		return 0, fmt.Errorf("%w: no loopback through the adapter: %q", ucs.ErrUnsupported, plan.RuledOut)
	}
	old, err = r.Atomic(ctx, &uct.Atomic{Op: m.Op, Size: m.Size, Address: m.Address - r.base, Operand: m.Operand, Compare: m.Compare})
	if errors.Is(err, ucs.ErrPeerFailed) {
		err = fmt.Errorf("%w: %w", ucs.ErrOutcomeUnknown, err)
	}
	return old, err
}
