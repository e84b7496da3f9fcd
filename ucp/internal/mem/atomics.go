package mem

import (
	"math"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// An adapter's atomics work on aligned 8 bytes, all of which must be registered. They also
// write back the half that a 32-bit atomic leaves as it was, so that must not be another's memory.

const atomicRights = uct.RemoteRead | uct.RemoteWrite

// padding is how many bytes an Alloc needs at its end, for the sake of its last 32-bit word.
func (g *Registry) padding(size int, access uct.Access) int {
	if g.AtomicDomain == wire.CPUDomain || access != atomicRights || size%8 < 4 || size > math.MaxInt-8 {
		return 0
	}
	return 8 - size%8
}

// withPadding returns the bytes that the atomic domain gets.
func (r *Region) withPadding() []byte {
	if r.shared != nil {
		return r.shared.Data
	}
	return r.spec.Data
}

// OnAdapter returns a region through which the adapter performs atomics on a word of r. If there
// is none, no adapter changes the word, and so the CPU may. Call it while serving.
func (g *Registry) OnAdapter(r *Region, target []byte) *Region {
	if g.AtomicDomain == wire.CPUDomain {
		return nil
	}
	if r.swapsOnAdapter(target) {
		return r
	}
	for other := range g.pinned {
		if word.Within(target, other.spec.Data) && other.swapsOnAdapter(target) {
			return other
		}
	}
	return nil
}

func (r *Region) swapsOnAdapter(target []byte) bool {
	data, start := r.withPadding(), word.Address(target)&^7
	return r.spec.Access == atomicRights && r.registrations.Load() != nil && r.Registration(r.registry.AtomicDomain) != nil &&
		start >= word.Address(data) && start+8 <= word.Address(data)+uintptr(len(data))
}
