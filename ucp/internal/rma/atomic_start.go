package rma

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Unary describes an atomic with one operand. Its Address is an offset in the region.
func Unary(size int, offset uint64, op Op, operand uint64) uct.Atomic {
	if op == OpCompareSwap {
		op = OpPut // which is refused as no atomic
	}
	return uct.Atomic{Op: op.atomic(), Size: size, Address: offset, Operand: operand}
}

// CompareSwap describes a compare-swap, as Unary does the others.
func CompareSwap(size int, offset, old, value uint64) uct.Atomic {
	return uct.Atomic{Op: uct.AtomicCompareSwap, Size: size, Address: offset, Operand: value, Compare: old}
}

// Unary64 is Atomic for a Unary of 8 bytes.
func (r *Remote) Unary64(ctx context.Context, offset uint64, op Op, operand uint64) (uint64, error) {
	// The commonest atomic is one instruction on a mapping, so it has a path with no other call.
	m := r.mappedAtomics.Load()
	if op == OpAdd && ctx.Err() == nil && m != nil && !m.MayFault && r.permits(atomicRights, offset, 8) &&
		(r.base+offset)%8 == 0 && r.unfenced(m) {
		if full := r.traffic.Add(8); full {
			r.traffic.Totals()
		}
		race.Sync()
		old := word.At64(m.Data[offset:]).Add(operand) - operand
		race.Sync()
		if intact(m) && r.mappedAtomics.Load() != nil {
			return old, nil
		}
	}
	a := Unary(8, offset, op, operand)
	return r.Atomic(ctx, &a)
}

// Atomic performs an atomic, and returns the old value.
func (r *Remote) Atomic(ctx context.Context, args *uct.Atomic) (uint64, error) {
	ce := r.endpoint.core
	if err := ctx.Err(); err != nil {
		return 0, ce.Wrap(atomicName(args), err)
	}
	if r.atomicMapped(args) {
		return args.Old, nil
	}
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	a, err := r.newAtomic(args)
	if err != nil {
		return 0, ce.Wrap(atomicName(args), err)
	}
	r.endpoint.sequence.submit(&a.operation, a)
	err = a.Await(ctx)
	old := a.Result()
	a.Release()
	return old, err
}

// StartAtomic starts an Atomic. If that succeeds at once, the old value is in args.Old.
func (r *Remote) StartAtomic(args *uct.Atomic) (core.Handle, error) {
	ce := r.endpoint.core
	w := ce.Worker()
	if r.atomicMapped(args) {
		return w.Succeeded(), nil
	}
	w.Lock()
	defer w.Unlock()
	w.PollIfDue()
	a, err := r.newAtomic(args)
	if err != nil {
		return core.Handle{}, ce.Wrap(atomicName(args), err)
	}
	a.args.Flags = w.BurstFlags()
	r.endpoint.sequence.submit(&a.operation, a)
	a.args.Flags = 0 // if it is posted later, no poll may follow
	w.SetLastStarted(a.Handle())
	return a.Handle(), nil
}

func (r *Remote) aligned(a *uct.Atomic) bool { return (r.base+a.Address)&uint64(a.Size-1) == 0 }

func (r *Remote) checkAtomic(a *uct.Atomic) error {
	if !uct.AllAtomics.Has(a.Op) || a.Size != 4 && a.Size != 8 {
		return fmt.Errorf("%w: an atomic is OpAdd, OpAnd, OpOr, OpXor, OpSwap or a CompareSwap, on 4 or 8 bytes",
			ucs.ErrInvalid)
	}
	return r.check(atomicRights, a.Address, a.Size)
}

func (r *Remote) newAtomic(args *uct.Atomic) (*Atomic, error) {
	e := r.endpoint
	if err := e.core.Usable(); err != nil {
		return nil, err
	}
	if err := r.checkAtomic(args); err != nil {
		return nil, err
	}
	if !r.aligned(args) {
		return nil, fmt.Errorf("%w: the word at offset %d is not aligned to %d bytes", ucs.ErrInvalid, args.Address, args.Size)
	}
	choice, err := r.chooseAtomic(args, args.Address)
	if err != nil {
		return nil, err
	}
	race.Sync()
	a := e.worker.atomics.Get()
	a.start(e, a, atomicName(args))
	a.remote, a.args, a.emulated = r, *args, choice.Protocol == proto.Emulated
	a.args.Address += r.base
	return a, nil
}
