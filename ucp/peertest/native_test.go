package peertest_test

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// A scripted ucxgo peer is a real worker that does the wireup. After that its
// messages go to the test, which also sends on its connections.

// tap wraps the transports of such a worker.
type tap struct {
	caller
	node *gtest.Node
	// joining gets the connections that the worker makes. A worker that is its own peer
	// makes both ends, so the peer's role says whether it gets the dialed or the accepted one.
	joining atomic.Pointer[peer]
}

func newTap() *tap { return &tap{caller: caller{pending: make(chan func(), 1)}} }

func (t *tap) wrap(transports []uct.Transport) (wrapped []uct.Transport) {
	for _, tr := range transports {
		wrapped = append(wrapped, tappedTransport{tr, t})
	}
	return wrapped
}

func (t *tap) newLink(worker uct.Handler) *link {
	l := t.joining.Load().newLink()
	l.worker = worker
	return l
}

type tappedTransport struct {
	uct.Transport
	tap *tap
}

func (tr tappedTransport) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := tr.Transport.Open(env)
	for i, r := range resources {
		resources[i].Open = func(p uct.Params) (uct.Interface, error) {
			accept := p.Accept
			tr.tap.wake = p.Wake
			p.Accept = func(conn uct.Endpoint) uct.Handler {
				worker := accept(conn)
				if worker == nil || tr.tap.joining.Load().initiates {
					return worker
				}
				l := tr.tap.newLink(worker)
				l.conn = conn
				return l
			}
			inner, err := r.Open(p)
			return tappedInterface{inner, tr.tap}, err
		}
	}
	return resources, dropped
}

type tappedInterface struct {
	uct.Interface
	tap *tap
}

func (i tappedInterface) Progress() int {
	i.tap.runPending()
	return i.Interface.Progress()
}

func (i tappedInterface) Arm() bool { return i.Interface.Arm() && len(i.tap.pending) == 0 }

func (i tappedInterface) Dial(to uct.Address, worker uct.Handler) (uct.Endpoint, error) {
	dialer := i.Interface.(uct.Dialer)
	if !i.tap.joining.Load().initiates {
		return dialer.Dial(to, worker)
	}
	l := i.tap.newLink(worker)
	conn, err := dialer.Dial(to, l)
	l.conn = conn
	return conn, err
}

func (i tappedInterface) NewEndpoint(worker uct.Handler) (uct.PairedEndpoint, error) {
	l := i.tap.newLink(worker)
	conn, err := i.Interface.(uct.Pairer).NewEndpoint(l)
	l.conn = conn
	return conn, err
}

// role is the part that a tapped worker takes in a wireup.
type role bool

const (
	responder role = false
	initiator role = true
)

// startWireup starts one between the tapped worker and another. The tapped one gets
// only the first forward messages, each as alter returns it.
func (r *rig) startWireup(t *tap, as role, other *gtest.Node, forward int, alter alteration) (*peer, ucp.Future[*ucp.Endpoint]) {
	p := r.newPeer(&t.caller)
	p.initiates, p.forward, p.alter = as == initiator, forward, alter
	t.joining.Store(p)
	from, to := other, t.node
	if as == initiator {
		from, to = to, from
	}
	connecting, err := from.Worker.StartConnect(to.Worker.Address())
	require.NoError(r.t, err)
	return p, connecting
}

// startNative starts the wireup of a scripted ucxgo peer.
func (r *rig) startNative(as role, forward int) (*peer, ucp.Future[*ucp.Endpoint]) {
	if r.tap == nil {
		r.tap = newTap()
		r.tap.node = r.newNode(r.tap.wrap(r.newTransports()))
	}
	p, connecting := r.startWireup(r.tap, as, r.Node, forward, unaltered)
	mem := r.tap.node.Alloc(2*largeSize, readWrite)
	p.memory = mem.ExportC()
	p.memory.Key = mem.Export()
	return p, connecting
}

// takeOver gives all later messages to the test. The peer will send where the last
// message came, and reads the id of the worker's endpoint from the wireup.
func (p *peer) takeOver(withheld ...message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forward = 0
	for _, m := range slices.Concat(p.forwarded, withheld) {
		p.out = m.link
		if wireup, err := wire.ParseWireup(m.data); m.id == wire.IDWireup && err == nil {
			p.epID = wireup.From
		}
	}
}

// connectNative returns how to make a ucxgo peer whose wireup has ended.
func connectNative(as role) func(*rig) *peer {
	return func(r *rig) *peer {
		p, connecting := r.startNative(as, math.MaxInt)
		_, err := connecting.Wait(r.ctx())
		require.NoError(r.t, err)
		p.takeOver()
		p.ep, p.wiredUp, p.teardown = p.introduce(), true, p.out.close
		return p
	}
}

// stallNative returns how to make one that has left a message of the wireup unanswered.
func stallNative(as role, answered int) func(*rig) *peer {
	return func(r *rig) *peer {
		p, connecting := r.startNative(as, answered)
		p.takeOver(p.expect(wire.IDControl, wire.IDWireup))
		p.teardown = func() {
			r.giveUpConnect(connecting)
			p.out.close()
		}
		return p
	}
}

// giveUpConnect reports whether the wireup had failed by itself.
func (r *rig) giveUpConnect(connecting ucp.Future[*ucp.Endpoint]) (failed bool) {
	ended := connecting.Ready()
	ep, err := connecting.Wait(r.expired())
	if err == nil {
		_ = ep.Shutdown(r.expired()) // what is pending may fail
	}
	return ended && err != nil
}
