package word

import "github.com/ucxgo/ucxgo/uct"

// Apply performs op with the CPU on b, an aligned word of 4 or 8 bytes, and
// returns the old value.
func Apply(b []byte, op uct.AtomicOp, operand, compare uint64) uint64 {
	if len(b) == 4 {
		w, v := At32(b), uint32(operand)
		if op == uct.AtomicAdd {
			return uint64(w.Add(v) - v)
		}
		for {
			old := w.Load()
			if w.CompareAndSwap(old, uint32(Next(op, uint64(old), operand, compare))) {
				return uint64(old)
			}
		}
	}
	w := At64(b)
	if op == uct.AtomicAdd {
		return w.Add(operand) - operand
	}
	for {
		old := w.Load()
		if w.CompareAndSwap(old, Next(op, old, operand, compare)) {
			return old
		}
	}
}

// Next returns what op makes of the value old.
func Next(op uct.AtomicOp, old, operand, compare uint64) uint64 {
	switch op {
	case uct.AtomicAdd:
		return old + operand
	case uct.AtomicAnd:
		return old & operand
	case uct.AtomicOr:
		return old | operand
	case uct.AtomicXor:
		return old ^ operand
	case uct.AtomicCompareSwap:
		if old != compare {
			return old
		}
	case uct.AtomicSwap:
	}
	return operand
}
