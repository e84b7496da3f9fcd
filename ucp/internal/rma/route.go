package rma

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// route holds the protocol tables of the regions that an endpoint reaches alike.
type route struct {
	proto.Route
	unregistered, registered proto.Table // for a local buffer outside or inside a region of ours
	// atomics is indexed by whether the word has 8 bytes, and by the operation.
	atomics [2][uct.AtomicCompareSwap + 1]*proto.Choice
}

// routeID is all in which two regions' routes can differ.
type routeID struct {
	refusals     string
	memory       uct.MemoryType
	atomicDomain uint8
}

// maxRoutes bounds an endpoint's cache of routes. A peer words some refusals, and so could
// make each route a new one.
const maxRoutes = 64

func (e *Endpoint) routeTo(r *Remote) *route {
	id := routeID{memory: r.key.Type, atomicDomain: r.key.AtomicDomain}
	for _, p := range r.paths {
		id.refusals += fmt.Sprintln(p.err)
	}
	if known := e.routes[id]; known != nil {
		return known
	}

	rt := &route{Route: e.core.Route()}
	rt.Memory, rt.DeviceAtomics = id.memory, id.atomicDomain != wire.CPUDomain
	for i, l := range e.core.Lanes() {
		if l != nil {
			rt.Lanes[i].NoKey, rt.Lanes[i].AtomicDevice = r.paths[i].err, l.RemoteDomain == id.atomicDomain
		}
	}
	rt.unregistered, rt.registered = rt.Select(proto.Query{}), rt.Select(proto.Query{Registered: true})
	for wide := range rt.atomics {
		size := 4 << wide
		for op := range rt.atomics[wide] {
			rt.atomics[wide][op] = rt.Select(proto.Query{AtomicSize: size, Atomic: uct.AtomicOp(op)}).Find(size)
		}
	}
	if e.routes == nil || len(e.routes) == maxRoutes {
		e.routes = map[routeID]*route{}
	}
	e.routes[id] = rt
	return rt
}

// mappedTransfers returns the lane whose mapping serves all puts and gets, if one does.
func (rt *route) mappedTransfers() (lane int, ok bool) {
	if _, ok := rt.registered.Always(proto.Mapped); !ok {
		return 0, false
	}
	return rt.unregistered.Always(proto.Mapped)
}

// mappedAtomics is mappedTransfers for atomics.
func (rt *route) mappedAtomics() (lane int, ok bool) {
	for _, choices := range rt.atomics {
		for _, c := range choices {
			if c == nil || c.Protocol != proto.Mapped {
				return 0, false
			}
			lane = c.Lanes[0]
		}
	}
	return lane, true
}

// transfer returns the protocol of a put or get whose local buffer lies in local, which
// may be nil. It returns nil if only emulation could serve, and that is forbidden.
func (rt *route) transfer(local *mem.Region, size int) *proto.Choice {
	if local != nil {
		return rt.registered.Find(size)
	}
	return rt.unregistered.Find(size)
}

func (r *Remote) chooseAtomic(a *uct.Atomic, offset uint64) (*proto.Choice, error) {
	switch choice := r.route.atomics[a.Size/8][a.Op]; {
	case r.needsHostMemory(choice):
		return nil, errDeviceAtomic
	case choice == nil:
		return nil, r.noZeroCopy(proto.Query{AtomicSize: a.Size, Atomic: a.Op}, a.Size)
	case choice.Protocol != proto.AtomicLoop || r.reachesWholeWord(offset):
		return choice, nil
	case r.endpoint.core.Peer().Worker == r.worker.ID:
		return &ownAtomic, nil
	case r.route.Emulation:
		return &emulatedAtomic, nil
	}
	return nil, fmt.Errorf("%w for the word at offset %d: the adapter needs the aligned 8 bytes around it, and 4 of them are outside the region\n"+
		"  fix: have the owner use Alloc, or register memory that begins and ends at a multiple of 8\n  %s",
		ucs.ErrNoZeroCopy, offset, r.worker.Settings.EmulationBan)
}

var errDeviceAtomic = fmt.Errorf("%w: an atomic on a region that is not host memory", ucs.ErrUnsupported)

// needsHostMemory reports whether an atomic, whose choice may be nil, has no path to a device's
// memory. Its message has no room for the type, so the peer's CPU would follow a device's pointer.
func (r *Remote) needsHostMemory(choice *proto.Choice) bool {
	return r.key.Type != uct.HostMemory && (choice == nil || choice.Protocol == proto.Emulated)
}

var (
	emulatedAtomic = proto.Choice{Protocol: proto.Emulated}
	// ownAtomic is a message from a worker to itself, whose handler knows whether the CPU may
	// change the word. No other software has to run, so it is neither forbidden nor counted as emulation.
	ownAtomic = proto.Choice{Protocol: proto.Emulated}
)

// trafficOfAtomic says as what a result of chooseAtomic is counted.
func trafficOfAtomic(choice *proto.Choice) stats.Kind {
	if choice == &ownAtomic {
		return trafficOf[proto.NativeAtomic]
	}
	return trafficOf[choice.Protocol]
}

// firstLane returns the lane whose transport counts what a choice moves.
func (e *Endpoint) firstLane(choice *proto.Choice) *core.Lane {
	if choice.Protocol == proto.Emulated {
		return e.core.Messages()
	}
	return e.core.Lanes()[choice.Lanes[0]]
}

// noZeroCopy is the error of an operation that would have to be emulated.
func (r *Remote) noZeroCopy(q proto.Query, size int) error {
	ce := r.endpoint.core
	return cause.Also(r.route.NoZeroCopy(q, size, ce.Absent(), ce.Worker().Settings.EmulationBan), ce.Shortage())
}

func (r *Remote) ruledOut(q proto.Query, size int, chosen *proto.Choice) []string {
	return append(r.route.RuledOut(q, size, chosen), r.endpoint.core.Absent().Strings()...)
}
