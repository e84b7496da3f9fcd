package ucp

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// route holds the protocol tables of the regions that an endpoint reaches alike.
type route struct {
	proto.Route
	loose, registered proto.Table // for a local buffer outside or inside a Memory
	atomics           [2][uct.AtomicCompareSwap + 1]*proto.Choice
}

// routeID is all in which two regions' routes can differ.
type routeID struct {
	refusals     string
	memory       uct.MemoryType
	atomicDomain uint8
}

// baseRoute is what holds for any region, and for messages.
func (e *Endpoint) baseRoute() proto.Route {
	c := e.worker.context
	reach := "intra"
	if e.messages.local.Caps.Network {
		reach = "inter"
	}
	r := proto.Route{
		Lanes: make([]proto.Lane, len(e.lanes)), Message: e.messages.index, Emulation: c.emulationBan == "",
		MinStripe:      int(minStripeKey.Get(c.config)),
		ZeroCopyFrom:   threshold(zeroCopyKey.Get(c.config)),
		RendezvousFrom: threshold(rendezvousKey.Get(c.config)[reach]),
	}
	for i, l := range e.lanes {
		if l != nil {
			r.Lanes[i] = proto.Lane{Name: l.local.String(), Caps: &l.local.Caps}
		}
	}
	return r
}

func threshold(t config.Auto[uint64]) int {
	if t.Auto {
		return proto.Auto
	}
	return int(t.Value)
}

func (e *Endpoint) routeTo(r *Remote) *route {
	id := routeID{memory: r.key.Type, atomicDomain: r.key.AtomicDomain}
	for _, p := range r.paths {
		id.refusals += fmt.Sprintln(p.err)
	}
	if known := e.routes[id]; known != nil {
		return known
	}
	rt := &route{Route: e.baseRoute()}
	rt.Memory, rt.DeviceAtomics = id.memory, id.atomicDomain != wire.CPUDomain
	for i, l := range e.lanes {
		if l != nil {
			rt.Lanes[i].NoKey, rt.Lanes[i].AtomicDevice = r.paths[i].err, l.remoteDomain == id.atomicDomain
		}
	}
	rt.loose, rt.registered = rt.Select(proto.Query{}), rt.Select(proto.Query{Registered: true})
	for wide := range rt.atomics {
		for op := range rt.atomics[wide] {
			size := 4 << wide
			rt.atomics[wide][op] = rt.Select(proto.Query{AtomicSize: size, Atomic: uct.AtomicOp(op)}).Find(size)
		}
	}
	const maxRoutes = 64 // a peer words some refusals, and so could make each one new
	if e.routes == nil || len(e.routes) == maxRoutes {
		e.routes = map[routeID]*route{}
	}
	e.routes[id] = rt
	return rt
}

func (rt *route) mappedTransfers() (lane int, ok bool) {
	if _, ok := rt.registered.Always(proto.Mapped); !ok {
		return 0, false
	}
	return rt.loose.Always(proto.Mapped)
}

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

// choose looks up the protocol of a put or get.
func (r *Remote) choose(buf []byte) (choice *proto.Choice, local *Memory, err error) {
	table := r.route.loose
	if local = r.endpoint.worker.context.memoryOf(buf); local != nil {
		table = r.route.registered
	}
	if choice = table.Find(len(buf)); choice == nil {
		return nil, nil, r.noZeroCopy(proto.Query{Registered: local != nil}, len(buf))
	}
	return choice, local, nil
}

func (r *Remote) chooseAtomic(a *uct.Atomic) (*proto.Choice, error) {
	if choice := r.route.atomics[a.Size/8][a.Op]; choice != nil {
		return choice, nil
	}
	return nil, r.noZeroCopy(proto.Query{AtomicSize: a.Size, Atomic: a.Op}, a.Size)
}

func (r *Remote) ruledOut(q proto.Query, size int, chosen *proto.Choice) []string {
	return append(r.route.RuledOut(q, size, chosen), r.endpoint.reasons()...)
}
