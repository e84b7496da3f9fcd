package rma

import (
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/uct"
)

// Op is an operation on a [Remote]. It is ucp.Op.
type Op uint8

// The operations. From OpAdd on they are atomics, in the order of [uct.AtomicOp].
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

// needs returns the right that a put or get needs.
func (op Op) needs() uct.Access {
	if op == OpGet {
		return uct.RemoteRead
	}
	return uct.RemoteWrite
}

// atomicRights are what an atomic needs.
const atomicRights = uct.RemoteRead | uct.RemoteWrite

// atomic is outside [uct.AllAtomics] unless op is an atomic.
func (op Op) atomic() uct.AtomicOp { return uct.AtomicOp(op - OpAdd) }

func atomicName(a *uct.Atomic) string {
	if !uct.AllAtomics.Has(a.Op) {
		return "atomic"
	}
	return (OpAdd + Op(a.Op)).String()
}

// trafficOf says as what each protocol's operations are counted.
var trafficOf = [...]stats.Kind{
	proto.Mapped: stats.Mapped, proto.ZeroCopy: stats.ZeroCopy, proto.Staged: stats.Staged,
	proto.Registered: stats.Registered, proto.NativeAtomic: stats.Atomic, proto.Emulated: stats.Emulated,
}
