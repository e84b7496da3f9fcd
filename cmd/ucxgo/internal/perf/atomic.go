package perf

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp"
)

type integer interface{ uint32 | uint64 }

// atomics plays the atomic tests. Whatever the operation, iteration i changes
// word i%words from value(i-words) to value(i). A verified run has a word for
// each place in the window, because outstanding operations are unordered.
type atomics[W integer] struct {
	*side
	words   uint64
	step    uint64 // between values; 0 for ucx_perftest, whose server takes a last byte of 1 for the end
	next    uint64 // counts the iterations of all rounds
	pending []pendingAtomic[W]

	// The remote's methods for this width.
	startApply       func(offset uint64, op ucp.Op, operand W) (ucp.Future[W], error)
	compareSwap      func(ctx context.Context, offset uint64, old, next W) (W, error)
	startCompareSwap func(offset uint64, old, next W) (ucp.Future[W], error)
}

type pendingAtomic[W integer] struct {
	future    ucp.Future[W]
	iteration uint64
}

func prepareAtomic(s *side) round {
	r := s.remote
	if s.size == 4 {
		return (&atomics[uint32]{
			startApply:  r.StartAtomic32,
			compareSwap: r.CompareSwap32, startCompareSwap: r.StartCompareSwap32,
		}).prepare(s)
	}
	return (&atomics[uint64]{
		startApply:  r.StartAtomic64,
		compareSwap: r.CompareSwap64, startCompareSwap: r.StartCompareSwap64,
	}).prepare(s)
}

func (a *atomics[W]) prepare(s *side) round {
	a.side, a.words = s, uint64(len(s.exposed)/s.size)
	if !s.ucx {
		a.step = patternStep
	}
	switch {
	case !s.client:
		return a.own()
	case s.window == 1:
		return a.oneByOne
	}
	a.pending = make([]pendingAtomic[W], s.window)
	return a.pipelined
}

// change returns what iteration i finds and what it leaves.
func (a *atomics[W]) change(i uint64) (old, next W) {
	return W((i - a.words) * a.step), W(i * a.step)
}

func (a *atomics[W]) offset(i uint64) uint64 {
	if a.words == 1 {
		return 0 // spares the division
	}
	return i % a.words * uint64(a.size)
}

func (a *atomics[W]) operand(old, next W) W {
	if a.test.op == ucp.OpAdd {
		return next - old
	}
	return next
}

func wrongValue[W integer](i uint64, got, want W) error {
	return fmt.Errorf("%w: operation %d fetched %#x, not %#x", errCorrupt, i, got, want)
}

func (a *atomics[W]) oneByOne(n uint64) (err error) {
	op, r, m := a.test.op, a.remote, a.meter
	for ; n > 0 && err == nil; n-- {
		var got W
		old, next := a.change(a.next)
		switch {
		case op == ucp.OpCompareSwap:
			got, err = a.compareSwap(a.ctx, 0, old, next)
		case a.size == 8:
			got, err = narrow[W](r.Atomic64(a.ctx, 0, op, uint64(a.operand(old, next))))
		default:
			got, err = narrow[W](r.Atomic32(a.ctx, 0, op, uint32(a.operand(old, next))))
		}
		if err != nil {
			return err
		}
		if a.verify && got != old {
			return wrongValue(a.next, got, old)
		}
		if a.next++; m.record(cpu.Ticks()) {
			err = m.check()
		}
	}
	return err
}

func narrow[W, V integer](v V, err error) (W, error) { return W(v), err }

func (a *atomics[W]) pipelined(n uint64) error {
	slot, window := 0, uint64(a.window)
	for i := range n {
		if i >= window {
			if err := a.wait(&a.pending[slot]); err != nil {
				return err
			}
		}
		if err := a.start(&a.pending[slot]); err != nil {
			return err
		}
		if err := a.meter.tick(); err != nil {
			return err
		}
		if slot++; slot == a.window {
			slot = 0
		}
	}
	for i := range min(n, window) {
		if err := a.wait(&a.pending[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *atomics[W]) start(p *pendingAtomic[W]) (err error) {
	p.iteration = a.next
	a.next++
	old, next := a.change(p.iteration)
	if offset := a.offset(p.iteration); a.test.op == ucp.OpCompareSwap {
		p.future, err = a.startCompareSwap(offset, old, next)
	} else {
		p.future, err = a.startApply(offset, a.test.op, a.operand(old, next))
	}
	return err
}

func (a *atomics[W]) wait(p *pendingAtomic[W]) error {
	got, err := p.future.Wait(a.ctx)
	if want, _ := a.change(p.iteration); err == nil && a.verify && got != want {
		return wrongValue(p.iteration, got, want)
	}
	return err
}

// own gives the server's words their first values, and returns its round.
func (a *atomics[W]) own() round {
	for i := range a.words {
		first, _ := a.change(i)
		if b := a.exposed[a.offset(i):]; a.size == 4 {
			word.At32(b).Store(uint32(first))
		} else {
			word.At64(b).Store(uint64(first))
		}
	}
	if a.verify {
		a.audit = a.checkWords
	}
	return func(n uint64) error {
		a.next += n
		return nil
	}
}

// checkWords checks the last value of each word, which no operation has fetched.
func (a *atomics[W]) checkWords() error {
	for k := range a.words {
		var got W
		if b := a.exposed[a.offset(a.next+k):]; a.size == 4 {
			got = W(word.At32(b).Load())
		} else {
			got = W(word.At64(b).Load())
		}
		if want, _ := a.change(a.next + k); got != want {
			return fmt.Errorf("%w: after %d operations a word holds %#x, not %#x", errCorrupt, a.next, got, want)
		}
	}
	return nil
}
