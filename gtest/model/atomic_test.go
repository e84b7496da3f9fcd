package model_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// atomics are a remote's methods for words of one size.
type atomics[T uint32 | uint64] struct {
	apply            func(context.Context, uint64, ucp.Op, T) (T, error)
	startApply       func(uint64, ucp.Op, T) (ucp.Future[T], error)
	compareSwap      func(context.Context, uint64, T, T) (T, error)
	startCompareSwap func(uint64, T, T) (ucp.Future[T], error)
}

func (p *program) atomic() {
	switch r := p.pickRemote(); {
	case r == nil || r.memory.access != readWrite && !p.oneIn(10):
	case p.oneIn(3):
		beginAtomic(p, r, atomics[uint32]{r.Atomic32, r.StartAtomic32, r.CompareSwap32, r.StartCompareSwap32})
	default:
		beginAtomic(p, r, atomics[uint64]{r.Atomic64, r.StartAtomic64, r.CompareSwap64, r.StartCompareSwap64})
	}
}

func beginAtomic[T uint32 | uint64](p *program, r *remote, methods atomics[T]) {
	var got T
	size := binary.Size(got)
	o := p.newOneSided(fmt.Sprint("Atomic", 8*size), r.endpoint)
	a := p.newAccess(&o.call, r, size, true, true)
	if a == nil {
		return
	}
	o.add(a, readWrite)
	op := oneOf(p, ucp.OpAdd, ucp.OpAnd, ucp.OpOr, ucp.OpXor, ucp.OpSwap, ucp.OpCompareSwap)
	// The guess is right half of the time, unless earlier calls are still to be replayed.
	operand, guess := T(p.random.Uint64()), load[T](a.slot.model[a.at:][:size])+T(p.random.IntN(2))
	o.details += fmt.Sprintf(" %v %#x", op, operand)
	address := a.address()
	if o.refusal == nil && p.oneIn(60) {
		address, o.refusal = address+1, ucs.ErrInvalid
		o.details += " misaligned"
	}
	if op == ucp.OpCompareSwap {
		o.name = fmt.Sprint("CompareSwap", 8*size)
		withResult(&o.call, &got,
			func(ctx context.Context) (T, error) { return methods.compareSwap(ctx, address, guess, operand) },
			func() (ucp.Future[T], error) { return methods.startCompareSwap(address, guess, operand) })
	} else {
		withResult(&o.call, &got,
			func(ctx context.Context) (T, error) { return methods.apply(ctx, address, op, operand) },
			func() (ucp.Future[T], error) { return methods.startApply(address, op, operand) })
	}
	if op == ucp.OpAdd && size == 8 && p.burstSize == 0 && p.oneIn(2) {
		o.name, o.start = "FetchAdd64", nil
		o.block = func(ctx context.Context) error {
			old, err := r.FetchAdd64(ctx, address, uint64(operand))
			got = T(old)
			return err
		}
	}
	allowed := o.allowed
	o.allowed = func(err error) bool { return allowed(err) || p.allowAtomicError(err) }
	a.replay = func(word []byte) {
		old := load[T](word)
		if got != old {
			p.failf("%v gave %#x for %#x", o, got, old)
		}
		must(binary.Encode(word, binary.NativeEndian, outcome(op, old, operand, guess)))
	}
	p.begin(&o.call)
}

// allowAtomicError accepts what an adapter's atomic may give. A repair can leave its outcome open.
// And an owner emulates on its adapter through an endpoint to itself, which may not come about.
func (p *program) allowAtomicError(err error) bool {
	if p.rough && p.rdma && errors.Is(err, ucs.ErrOutcomeUnknown) {
		p.count("outcome unknown")
		return true
	}
	return p.rdma && (p.deadly || p.pathsBroken) && errors.Is(err, ucs.ErrUnsupported)
}

func load[T uint32 | uint64](word []byte) (value T) {
	must(binary.Decode(word, binary.NativeEndian, &value))
	return value
}

// outcome is what a word holds after op.
func outcome[T uint32 | uint64](op ucp.Op, old, operand, guess T) T {
	switch {
	case op == ucp.OpAdd:
		return old + operand
	case op == ucp.OpAnd:
		return old & operand
	case op == ucp.OpOr:
		return old | operand
	case op == ucp.OpXor:
		return old ^ operand
	case op == ucp.OpSwap || old == guess:
		return operand
	}
	return old
}
