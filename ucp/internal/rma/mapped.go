package rma

import (
	"runtime"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/uct"
)

// An operation on a mapped region takes no lock and makes no request. It checks the
// mapping before and after its access. If anything is unusual it gives way to the locked
// path, which says what that is. A mapping that has gone stays gone, so that path repeats
// only an access that has faulted.

func (r *Remote) unfenced(m *uct.Mapping) bool { return !r.endpoint.mustLock.Load() && m.Valid() }

// intact follows an access, which may have hit the pages that replace a revoked region's.
func intact(m *uct.Mapping) bool {
	valid := m.Valid()
	runtime.KeepAlive(m)
	return valid
}

func (r *Remote) stillMapped(m *uct.Mapping) bool {
	return intact(m) && r.mappedTransfers.Load() != nil
}

// mapped returns the mapping for a put or get, or nil.
func (r *Remote) mapped(need uct.Access, offset uint64, size int) *uct.Mapping {
	if m := r.mappedTransfers.Load(); m != nil && r.permits(need, offset, size) && r.unfenced(m) {
		return m
	}
	return nil
}

// copyMapped performs a put or get on the published mapping m, and reports whether it has succeeded.
func (r *Remote) copyMapped(m *uct.Mapping, op Op, offset uint64, local []byte) bool {
	if !r.permits(op.needs(), offset, len(local)) || !r.unfenced(m) {
		return false
	}
	dst, src := m.Data[offset:][:len(local)], local
	if op == OpGet {
		dst, src = src, dst
	}
	var err error
	if len(local) < mem.MinListedCopy {
		err = fault.Copy(dst, src)
	} else {
		err = r.worker.Memory.Copy(dst, src, local)
	}
	if err != nil {
		return false
	}
	// It is counted before the last check, or the end of the endpoint could miss it.
	if full := r.traffic.Add(len(local)); full {
		r.traffic.Totals()
	}
	return r.stillMapped(m)
}

// atomicMapped performs an atomic, and reports whether it has succeeded.
func (r *Remote) atomicMapped(a *uct.Atomic) bool {
	m := r.mappedAtomics.Load()
	if m == nil || !r.permits(atomicRights, a.Address, a.Size) || !r.aligned(a) ||
		!uct.AllAtomics.Has(a.Op) || !r.unfenced(m) {
		return false
	}
	if err := applyAtomic(m, a.Address, a); err != nil {
		return false
	}
	if full := r.traffic.Add(a.Size); full {
		r.traffic.Totals()
	}
	return intact(m) && r.mappedAtomics.Load() != nil
}

// applyAtomic sets a.Old. A guard costs more than the atomic, so it has one only where needed.
func applyAtomic(m *uct.Mapping, offset uint64, a *uct.Atomic) (err error) {
	target := m.Data[offset:][:a.Size]
	race.Sync()
	if m.MayFault {
		a.Old, err = fault.Apply(target, a.Op, a.Operand, a.Compare)
	} else {
		a.Old = word.Apply(target, a.Op, a.Operand, a.Compare)
	}
	race.Sync()
	return err
}
