package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// Op is an operation on a [Remote].
type Op uint8

// The operations. From OpAdd on they are atomics.
const (
	OpPut         = Op(rma.OpPut)
	OpGet         = Op(rma.OpGet)
	OpAdd         = Op(rma.OpAdd)
	OpAnd         = Op(rma.OpAnd)
	OpOr          = Op(rma.OpOr)
	OpXor         = Op(rma.OpXor)
	OpSwap        = Op(rma.OpSwap)
	OpCompareSwap = Op(rma.OpCompareSwap)
)

// String returns the name that errors give the operation, such as "put".
func (op Op) String() string { return rma.Op(op).String() }

// FetchAdd64 is [Remote.Atomic64] with OpAdd.
func (r *Remote) FetchAdd64(ctx context.Context, offset, delta uint64) (uint64, error) {
	return (*rma.Remote)(r).Unary64(ctx, offset, rma.OpAdd, delta)
}

// Atomic64 applies OpAdd, OpAnd, OpOr, OpXor or OpSwap to the aligned word at
// offset, and returns its old value. The region needs both rights.
//
// It is atomic against all other atomics of this package. It is so against the
// owner's sync/atomic only if the owner's UCX_ATOMIC_MODE comes to cpu.
func (r *Remote) Atomic64(ctx context.Context, offset uint64, op Op, operand uint64) (uint64, error) {
	return (*rma.Remote)(r).Unary64(ctx, offset, rma.Op(op), operand)
}

// Atomic32 is [Remote.Atomic64] for 4 bytes. An adapter rewrites the aligned 8 bytes around
// them, so meanwhile nothing but atomics may change the other half.
func (r *Remote) Atomic32(ctx context.Context, offset uint64, op Op, operand uint32) (uint32, error) {
	a := rma.Unary(4, offset, rma.Op(op), uint64(operand))
	old, err := r.rma().Atomic(ctx, &a)
	return uint32(old), err
}

// CompareSwap64 stores value if the word holds old, and returns what it held.
// Otherwise it is like [Remote.Atomic64].
func (r *Remote) CompareSwap64(ctx context.Context, offset, old, value uint64) (uint64, error) {
	a := rma.CompareSwap(8, offset, old, value)
	return r.rma().Atomic(ctx, &a)
}

// CompareSwap32 is [Remote.CompareSwap64] for 4 bytes.
func (r *Remote) CompareSwap32(ctx context.Context, offset uint64, old, value uint32) (uint32, error) {
	a := rma.CompareSwap(4, offset, uint64(old), uint64(value))
	held, err := r.rma().Atomic(ctx, &a)
	return uint32(held), err
}

// StartAtomic64 starts a [Remote.Atomic64].
func (r *Remote) StartAtomic64(offset uint64, op Op, operand uint64) (Future[uint64], error) {
	a := rma.Unary(8, offset, rma.Op(op), operand)
	h, err := r.rma().StartAtomic(&a)
	return Future[uint64]{h, a.Old}, err
}

// StartAtomic32 starts a [Remote.Atomic32].
func (r *Remote) StartAtomic32(offset uint64, op Op, operand uint32) (Future[uint32], error) {
	a := rma.Unary(4, offset, rma.Op(op), uint64(operand))
	h, err := r.rma().StartAtomic(&a)
	return Future[uint32]{h, uint32(a.Old)}, err
}

// StartCompareSwap64 starts a [Remote.CompareSwap64].
func (r *Remote) StartCompareSwap64(offset, old, value uint64) (Future[uint64], error) {
	a := rma.CompareSwap(8, offset, old, value)
	h, err := r.rma().StartAtomic(&a)
	return Future[uint64]{h, a.Old}, err
}

// StartCompareSwap32 starts a [Remote.CompareSwap32].
func (r *Remote) StartCompareSwap32(offset uint64, old, value uint32) (Future[uint32], error) {
	a := rma.CompareSwap(4, offset, uint64(old), uint64(value))
	h, err := r.rma().StartAtomic(&a)
	return Future[uint32]{h, uint32(a.Old)}, err
}
