package ucp

import (
	"context"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Op is an operation on a [Remote].
type Op uint8

// The operations. From OpAdd on they are atomics.
const (
	OpPut Op = iota
	OpGet
	OpAdd
	OpAnd
	OpOr
	OpXor
	OpSwap
	OpCompareSwap
)

var opNames = [...]string{"put", "get", "add", "and", "or", "xor", "swap", "compare-swap"}

func (op Op) String() string {
	if int(op) < len(opNames) {
		return opNames[op]
	}
	return "unknown operation"
}

func (op Op) needs() Access {
	if op == OpGet {
		return RemoteRead
	}
	return RemoteWrite
}

// atomic is outside [uct.AllAtomics] unless op is one.
func (op Op) atomic() uct.AtomicOp { return uct.AtomicOp(op - OpAdd) }

// unary describes an atomic with one operand. Its Address is an offset until it
// is posted.
func unary(size int, offset uint64, op Op, operand uint64) uct.Atomic {
	if op == OpCompareSwap {
		op = OpPut // refused as no atomic
	}
	return uct.Atomic{Op: op.atomic(), Size: size, Address: offset, Operand: operand}
}

func compareSwap(size int, offset, old, value uint64) uct.Atomic {
	return uct.Atomic{Op: uct.AtomicCompareSwap, Size: size, Address: offset, Operand: value, Compare: old}
}

// FetchAdd64 is [Remote.Atomic64] with OpAdd.
func (r *Remote) FetchAdd64(ctx context.Context, offset, delta uint64) (uint64, error) {
	return r.Atomic64(ctx, offset, OpAdd, delta)
}

// Atomic64 applies OpAdd, OpAnd, OpOr, OpXor or OpSwap to the aligned word at
// offset, and returns its old value. The region needs both rights.
//
// It is atomic against all other atomics of this package. It is so against the
// owner's sync/atomic only if the owner's UCX_ATOMIC_MODE comes to cpu.
func (r *Remote) Atomic64(ctx context.Context, offset uint64, op Op, operand uint64) (uint64, error) {
	// The commonest atomic is one instruction, and worth a path with no other call.
	if m := r.mappedAtomics.Load(); op == OpAdd && ctx.Err() == nil && m != nil &&
		r.permits(RemoteRead|RemoteWrite, offset, 8) && (r.base+offset)%8 == 0 && r.open(m) {
		if r.tally.Add(8) {
			r.tally.Totals()
		}
		race.Sync()
		old := word.At64(m.Data[offset:]).Add(operand) - operand
		if race.Sync(); intact(m) && r.mappedAtomics.Load() != nil {
			return old, nil
		}
	}
	a := unary(8, offset, op, operand)
	return r.atomic(ctx, &a)
}

// Atomic32 is [Remote.Atomic64] for 4 bytes.
func (r *Remote) Atomic32(ctx context.Context, offset uint64, op Op, operand uint32) (uint32, error) {
	a := unary(4, offset, op, uint64(operand))
	old, err := r.atomic(ctx, &a)
	return uint32(old), err
}

// CompareSwap64 stores value if the word holds old, and returns what it held.
// Otherwise it is like [Remote.Atomic64].
func (r *Remote) CompareSwap64(ctx context.Context, offset, old, value uint64) (uint64, error) {
	a := compareSwap(8, offset, old, value)
	return r.atomic(ctx, &a)
}

// CompareSwap32 is [Remote.CompareSwap64] for 4 bytes.
func (r *Remote) CompareSwap32(ctx context.Context, offset uint64, old, value uint32) (uint32, error) {
	a := compareSwap(4, offset, uint64(old), uint64(value))
	held, err := r.atomic(ctx, &a)
	return uint32(held), err
}

// StartAtomic64 starts a [Remote.Atomic64].
func (r *Remote) StartAtomic64(offset uint64, op Op, operand uint64) (Future[uint64], error) {
	a := unary(8, offset, op, operand)
	req, err := r.startAtomic(&a)
	return Future[uint64]{req, a.Old}, err
}

// StartAtomic32 starts a [Remote.Atomic32].
func (r *Remote) StartAtomic32(offset uint64, op Op, operand uint32) (Future[uint32], error) {
	a := unary(4, offset, op, uint64(operand))
	req, err := r.startAtomic(&a)
	return Future[uint32]{req, uint32(a.Old)}, err
}

// StartCompareSwap64 starts a [Remote.CompareSwap64].
func (r *Remote) StartCompareSwap64(offset, old, value uint64) (Future[uint64], error) {
	a := compareSwap(8, offset, old, value)
	req, err := r.startAtomic(&a)
	return Future[uint64]{req, a.Old}, err
}

// StartCompareSwap32 starts a [Remote.CompareSwap32].
func (r *Remote) StartCompareSwap32(offset uint64, old, value uint32) (Future[uint32], error) {
	a := compareSwap(4, offset, uint64(old), uint64(value))
	req, err := r.startAtomic(&a)
	return Future[uint32]{req, uint32(a.Old)}, err
}

func atomicName(a *uct.Atomic) string {
	if !uct.AllAtomics.Has(a.Op) {
		return "atomic"
	}
	return (OpAdd + Op(a.Op)).String()
}

func (r *Remote) aligned(a *uct.Atomic) bool { return (r.base+a.Address)&uint64(a.Size-1) == 0 }

// atomicMapped takes no lock; see [Remote.mapped].
func (r *Remote) atomicMapped(a *uct.Atomic) bool {
	m := r.mappedAtomics.Load()
	if m == nil || !r.permits(RemoteRead|RemoteWrite, a.Address, a.Size) || !r.aligned(a) ||
		!uct.AllAtomics.Has(a.Op) || !r.open(m) {
		return false
	}
	if r.tally.Add(a.Size) {
		r.tally.Totals()
	}
	a.Old = applyAtomic(m.Data[a.Address:][:a.Size], a.Op, a.Operand, a.Compare)
	return intact(m) && r.mappedAtomics.Load() != nil
}

func applyAtomic(target []byte, op uct.AtomicOp, operand, compare uint64) uint64 {
	race.Sync()
	old := word.Apply(target, op, operand, compare)
	race.Sync()
	return old
}

func (r *Remote) atomic(ctx context.Context, a *uct.Atomic) (uint64, error) {
	if err := ctx.Err(); err != nil {
		return 0, r.endpoint.wrap(atomicName(a), err)
	}
	if r.atomicMapped(a) {
		return a.Old, nil
	}
	w := r.endpoint.worker
	w.mu.Lock()
	defer w.unlock()
	o, err := r.newAtomic(a)
	if err != nil {
		return 0, err
	}
	res, err := w.consume(ctx, o)
	return res.word, err
}

func (r *Remote) startAtomic(a *uct.Atomic) (Request, error) {
	w := r.endpoint.worker
	if r.atomicMapped(a) {
		return w.finished(a.Old), nil
	}
	w.mu.Lock()
	defer w.unlock()
	o, err := r.newAtomic(a)
	if err != nil {
		return Request{}, err
	}
	return o.request(), nil
}

func (r *Remote) checkAtomic(a *uct.Atomic) error {
	if !uct.AllAtomics.Has(a.Op) || a.Size != 4 && a.Size != 8 {
		return fmt.Errorf("%w: an atomic is OpAdd, OpAnd, OpOr, OpXor, OpSwap or a CompareSwap, on 4 or 8 bytes",
			ucs.ErrInvalid)
	}
	return r.check(RemoteRead|RemoteWrite, a.Address, a.Size)
}

func (r *Remote) newAtomic(a *uct.Atomic) (*op, error) {
	e := r.endpoint
	var choice *proto.Choice
	err := e.usable()
	if err == nil {
		err = r.checkAtomic(a)
	}
	if err == nil && !r.aligned(a) {
		err = fmt.Errorf("%w: the word at offset %d is not aligned to %d bytes", ucs.ErrInvalid, a.Address, a.Size)
	}
	if err == nil {
		choice, err = r.chooseAtomic(a)
	}
	if err != nil {
		return nil, e.wrap(atomicName(a), err)
	}
	race.Sync()
	o := e.worker.newOp(e, kindAtomic, atomicName(a))
	o.current, o.choice, o.emulated = Block{Remote: r, Offset: a.Address}, choice, choice.Protocol == proto.Emulated
	o.atomic = *a
	o.atomic.Address += r.base
	e.start(o)
	return o, nil
}
