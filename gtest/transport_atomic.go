package gtest

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
)

// claimedAtomics lists the claimed pairs of Op and Size.
func (f *fixture) claimedAtomics() (all []uct.Atomic) {
	for op := range uct.AtomicCompareSwap + 1 {
		if f.caps.Atomic64.Has(op) {
			all = append(all, uct.Atomic{Op: op, Size: 8})
		}
		if f.caps.Atomic32.Has(op) {
			all = append(all, uct.Atomic{Op: op, Size: 4})
		}
	}
	return all
}

func (r *remote) atomic(a *uct.Atomic) starter {
	ep := as[uct.AtomicEndpoint](r.f, r.conn.ep)
	a.Key = r.key
	return func(c uct.Completion) (bool, error) { return ep.Atomic(a, c) }
}

func storeWord(b []byte, size int, v uint64) {
	if size == 4 {
		binary.NativeEndian.PutUint32(b, uint32(v))
	} else {
		binary.NativeEndian.PutUint64(b, v)
	}
}

func checkAtomics(f *fixture) {
	// The low halves serve for 32 bits. The sum carries out of both halves.
	const old, operand = 0xf1e2d3c4_b5a69788, 0x1f2e3d4c_5b6a7988
	results := [...]uint64{
		uct.AtomicAdd: (old + operand) % (1 << 64), uct.AtomicAnd: old & operand, uct.AtomicOr: old | operand,
		uct.AtomicXor: old ^ operand, uct.AtomicSwap: operand, uct.AtomicCompareSwap: operand,
	}
	f.eachRemote(64, readWrite, func(r *remote, target *region) {
		try := func(a uct.Atomic, at int, compare, result uint64) {
			mask := ^uint64(0) >> (64 - 8*a.Size)
			a.Operand, a.Compare, a.Address = operand&mask, compare&mask, r.Base+uint64(at)
			name := fmt.Sprintf("atomic operation %d on %d bytes at offset %d", a.Op, a.Size, at)
			storeWord(target.Data[at:], a.Size, old)
			want := slices.Clone(target.Data)
			storeWord(want[at:], a.Size, result)

			var seen uint64
			f.NoError(r.do("Atomic", r.atomic(&a), func() { seen = a.Old }), name)
			f.Equal(old&mask, seen, "the old value of %s", name)
			r.publish()
			f.same(want, target.Data, "the target of "+name)
		}
		for _, a := range f.claimedAtomics() {
			for _, at := range []int{0, a.Size, 64 - a.Size} {
				try(a, at, old, results[a.Op])
				if a.Op == uct.AtomicCompareSwap {
					try(a, at, old^1, old)
					try(a, at, old^1<<(8*a.Size-1), old)
				}
			}
		}
	})
}

// checkAtomicContention adds from two endpoints, and from the target's CPU if
// the resource is atomic against that.
func checkAtomicContention(f *fixture) {
	adds := slices.DeleteFunc(f.claimedAtomics(), func(a uct.Atomic) bool { return a.Op != uct.AtomicAdd })
	if len(adds) == 0 {
		f.t.Skip("the resource does not claim addition")
	}
	for _, add := range adds {
		f.eachRemote(8, readWrite, func(r *remote, target *region) {
			clear(target.Data)
			counter := target.Data[:add.Size]
			other, _ := f.connect()
			remotes := []*remote{r, other.mustImport(target)}
			stop := func() uint64 { return 0 }
			if !f.caps.DeviceAtomics {
				stop = keepAdding(counter)
				defer stop()
			}

			const count = 1000
			olds := map[uint64]bool{}
			ops := make([]*op, count)
			for i := range ops {
				a, via := add, remotes[i%2]
				a.Operand, a.Address = 1, r.Base
				ops[i] = via.start("Atomic", via.atomic(&a), func() { olds[a.Old] = true })
			}
			for _, o := range ops {
				f.NoError(o.wait("Atomic", f.a))
			}
			local := stop()
			for _, via := range remotes {
				via.publish()
			}
			distinct := len(olds)
			f.Equal(count, distinct, "distinct old values of as many additions")
			f.Equal(count+local, word.Apply(counter, uct.AtomicAdd, 0, 0), "the sum of all additions")
		})
	}
}

// keepAdding increments counter until stop, which returns how often it did.
func keepAdding(counter []byte) (stop func() uint64) {
	var (
		wg      sync.WaitGroup
		stopped atomic.Bool
		count   uint64
	)
	started := make(chan struct{})
	wg.Go(func() {
		close(started)
		for ; !stopped.Load() && count < 1<<31; count++ {
			word.Apply(counter, uct.AtomicAdd, 1, 0)
			if count%1024 == 0 {
				runtime.Gosched()
			}
		}
	})
	<-started
	return func() uint64 {
		stopped.Store(true)
		wg.Wait()
		return count
	}
}
