package faults_test

import (
	"encoding/binary"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

// queues is a transport of in-memory queues that claims every capability. It
// keeps the contract except for its fault, one of those in faults_test.go.
type queues struct {
	fault  string
	paired bool

	ifaces    []*queueInterface
	endpoints []*queueEndpoint
	regions   sync.Map // by base
}

func (*queues) Names() []string           { return []string{"queues"} }
func (*queues) Settings() []*config.Table { return nil }
func (*queues) Close() error              { return nil }

func (q *queues) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	if err := env.Excluded("queues", ""); err != nil && q.fault != "ignores-exclusion" {
		return nil, []uct.Dropped{{Name: "queues", Reason: err}}
	}
	caps := uct.Caps{
		Paired: q.paired, Mapped: true, Atomic32: uct.AllAtomics, Atomic64: uct.AllAtomics, DeviceAtomics: true,
		Transfer: uct.TransferCaps{Max: 5000, NeedsKey: q.paired, MaxCopy: 100}, FaultSafe: true,
	}
	return []uct.Resource{{Name: "queues", Caps: caps, Domain: q, Open: q.newInterface}}, nil
}

func (q *queues) newInterface(p uct.Params) (uct.Interface, error) {
	i := &queueInterface{q: q, params: p, number: len(q.ifaces)}
	q.ifaces = append(q.ifaces, i)
	switch q.fault {
	case "leaks-goroutine":
		go time.Sleep(time.Hour)
	case "claims-dialer":
		return struct{ uct.Interface }{i}, nil
	}
	return i, nil
}

type queueInterface struct {
	q      *queues
	params uct.Params
	number int

	mu     sync.Mutex
	events []func()
	armed  bool
}

func (i *queueInterface) post(event func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.events = append(i.events, event)
	if i.armed && i.q.fault != "never-wakes" {
		i.armed = false
		i.params.Wake()
	}
}

func (i *queueInterface) Arm() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.armed = len(i.events) == 0 || i.q.fault == "arms-with-work"
	return i.armed
}

func (i *queueInterface) Progress() int {
	i.mu.Lock()
	events := i.events
	i.events = nil
	i.mu.Unlock()
	for _, event := range events {
		event()
	}
	return len(events)
}

func (i *queueInterface) Address() uct.Address {
	return uct.Address{Device: []byte("q"), Interface: []byte{byte(i.number)}}
}

func (i *queueInterface) Reachable(peer uct.Address) error {
	if string(peer.Device) != "q" && i.q.fault != "takes-any-device" ||
		len(peer.Interface) != 1 || int(peer.Interface[0]) >= len(i.q.ifaces) {
		return ucs.ErrUnreachable
	}
	return nil
}

func (i *queueInterface) newEndpoint(h uct.Handler) *queueEndpoint {
	e := &queueEndpoint{q: i.q, iface: i, handler: h}
	i.q.endpoints = append(i.q.endpoints, e)
	return e
}

func (i *queueInterface) NewEndpoint(h uct.Handler) (uct.PairedEndpoint, error) {
	return i.newEndpoint(h), nil
}

func (i *queueInterface) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	if err := i.Reachable(peer); err != nil {
		return nil, err
	}
	near, far := i.newEndpoint(h), i.q.ifaces[peer.Interface[0]].newEndpoint(nil)
	near.peer, far.peer = far, near
	far.iface.post(func() {
		if far.handler = far.iface.params.Accept(far); far.handler == nil {
			_ = far.Close()
		}
	})
	return near, nil
}

func (i *queueInterface) Close() error {
	for _, e := range i.q.endpoints {
		if e.iface == i {
			_ = e.Close()
		}
	}
	return nil
}

type queueEndpoint struct {
	q                *queues
	iface            *queueInterface
	handler          uct.Handler
	peer             *queueEndpoint
	queued           atomic.Int32
	keys             []*queueKey
	admitted, closed bool
}

// later runs event in Progress, unless the endpoint is closed by then.
func (e *queueEndpoint) later(event func()) {
	e.iface.post(func() {
		if !e.closed || e.q.fault == "calls-after-close" {
			event()
		}
	})
}

func (e *queueEndpoint) MaxMessage() int { return 3000 }
func (e *queueEndpoint) Admit()          { e.admitted = true }

func (e *queueEndpoint) Address() []byte {
	return binary.BigEndian.AppendUint16(nil, uint16(slices.Index(e.q.endpoints, e)))
}

func (e *queueEndpoint) Connect(peer uct.Address, endpoint []byte) error {
	if len(endpoint) != 2 || e.iface.Reachable(peer) != nil {
		return ucs.ErrInvalid
	}
	e.peer = e.q.endpoints[binary.BigEndian.Uint16(endpoint)]
	return nil
}

func (e *queueEndpoint) Send(id uint8, header, payload []byte, _ uct.Flags) error {
	if e.queued.Load() == 16 && e.q.fault != "never-busy" {
		return uct.ErrBusy
	}
	data := slices.Concat(header, payload)
	switch {
	case e.q.fault == "keeps-payload" && len(header) == 0:
		data = payload
	case e.q.fault == "delivers-in-send" && e.peer.handler != nil:
		e.peer.handler.Receive(id, data)
		return nil
	}
	e.queued.Add(1)
	e.peer.later(func() {
		if e.queued.Add(-1); e.q.fault != "no-wake-after-busy" {
			e.later(func() {})
		}
		e.peer.handler.Receive(id, data)
	})
	return nil
}

// Flush has nothing to wait for, since messages lie in the peer's queue.
func (e *queueEndpoint) Flush(uct.Completion) (bool, error) { return true, nil }

func (e *queueEndpoint) Close() error {
	if !e.closed && e.peer != nil && e.q.fault != "closes-silently" {
		e.peer.later(func() {
			invalidate(e.peer.keys)
			e.peer.handler.Failed(ucs.ErrPeerFailed)
		})
	}
	e.closed = true
	invalidate(e.keys)
	return nil
}

type queueRegion struct {
	uct.Region
	q    *queues
	keys []*queueKey
}

func (q *queues) Register(r uct.Region) (uct.Registration, error) {
	region := &queueRegion{Region: r, q: q}
	q.regions.Store(r.Base, region)
	return region, nil
}

func (r *queueRegion) Key() []byte { return binary.BigEndian.AppendUint64(nil, r.Base) }

func (r *queueRegion) Close(time.Duration) error {
	r.q.regions.Delete(r.Base)
	if r.q.fault != "keeps-guard" {
		invalidate(r.keys)
	}
	return nil
}

type queueKey struct {
	mapping uct.Mapping
	base    uint64
}

func (k *queueKey) Mapping() *uct.Mapping { return &k.mapping }
func (k *queueKey) Close() error          { return nil }

func invalidate(keys []*queueKey) {
	for _, k := range keys {
		k.mapping.Guard.Store(k.mapping.Live + 1)
	}
}

func (e *queueEndpoint) Import(r uct.RemoteRegion, _ uct.Completion) (uct.RemoteKey, bool, error) {
	if len(r.Key) != 8 || !e.peer.admitted && e.q.fault != "open-gate" {
		return nil, false, ucs.ErrRejected
	}
	found, ok := e.q.regions.Load(binary.BigEndian.Uint64(r.Key))
	if !ok {
		return nil, false, ucs.ErrAccess
	}
	region := found.(*queueRegion)
	k := &queueKey{uct.Mapping{Data: region.Data, Guard: new(atomic.Uint64)}, region.Base}
	if e.q.fault == "maps-a-copy" {
		k.mapping.Data = slices.Clone(region.Data)
	}
	region.keys, e.keys = append(region.keys, k), append(e.keys, k)
	return k, true, nil
}

// access applies an operation to the bytes from address on, in a later Progress.
func (e *queueEndpoint) access(key uct.RemoteKey, address uint64, c uct.Completion, apply func([]byte)) (bool, error) {
	k := key.(*queueKey)
	operate := func() {
		if !k.mapping.Valid() && e.q.fault != "ignores-revocation" {
			c.Complete(ucs.ErrAccess)
			return
		}
		if e.q.fault == "completes-early" {
			c.Complete(nil)
			c = nil
		}
		err := guarded(func() { apply(k.mapping.Data[address-k.base:]) })
		if e.q.fault == "hides-faults" {
			err = nil
		}
		if c != nil {
			c.Complete(err)
		}
	}
	if e.q.fault == "needs-target" {
		e.peer.later(func() { e.later(operate) })
	} else {
		e.later(operate)
	}
	return false, nil
}

// guarded turns a fault in the caller's memory into an error.
func guarded(access func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ucs.ErrAccess
		default:
			panic(cause)
		}
	}()
	access()
	return nil
}

func (e *queueEndpoint) Put(t *uct.Transfer, c uct.Completion) (bool, error) {
	local := t.Local
	return e.access(t.Key, t.Address, c, func(target []byte) {
		if n := copy(target, local); e.q.fault == "overruns" && n < len(target) {
			target[n]++
		}
	})
}

func (e *queueEndpoint) Get(t *uct.Transfer, c uct.Completion) (bool, error) {
	local := t.Local
	return e.access(t.Key, t.Address, c, func(target []byte) { copy(local, target) })
}

func (e *queueEndpoint) Atomic(a *uct.Atomic, c uct.Completion) (bool, error) {
	op := a.Op
	if e.q.fault == "claims-xor" && op == uct.AtomicXor {
		op = uct.AtomicOr
	}
	return e.access(a.Key, a.Address, c, func(target []byte) {
		word := make([]byte, 8)
		copy(word, target[:a.Size])
		a.Old = binary.LittleEndian.Uint64(word)
		results := [...]uint64{a.Old + a.Operand, a.Old & a.Operand, a.Old | a.Operand, a.Old ^ a.Operand, a.Operand, a.Operand}
		if op != uct.AtomicCompareSwap || a.Old == a.Compare {
			copy(target[:a.Size], binary.LittleEndian.AppendUint64(nil, results[op]))
		}
	})
}
