package ud

import (
	"fmt"
	"math/rand/v2"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/internal/uctext/topology"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

// iface is one worker's endpoints on a port.
type iface struct {
	view   *adapter.View
	params uct.Params
	log    *zap.Logger
	clock  ucs.Clock
	err    error // why it no longer works

	timing
	maxWindow      int
	roce, checkGID bool
	badSourceQP    uint32

	resolver *adapter.Resolver

	queue   queue
	backlog backlog
	ticker  ticker
	counts  [counterCount]uint64

	peers     map[peerKey]*peer
	endpoints map[uint32]*endpoint
	indexed   map[requestKey]*endpoint // those that a peer's request made
	answering int
	salvaged  map[*endpoint][]recovery.Message // of those that have failed and are not closed

	lastID, lastSerial uint32

	firstReady, lastReady *endpoint   // those that wait for the send queue
	watched               []*endpoint // those that wait for a tick
	lingering             [maxLingering]*endpoint
	nextLingering         int
}

func open(v *adapter.View, table *config.Table, params uct.Params) (uct.Interface, error) {
	cfg := v.Env.Config
	i := &iface{
		view: v, params: params, clock: v.Env.Clock, resolver: v.NewResolver(params.Wake),
		log:    v.Env.Log.With(zap.String("transport", v.Protocol), zap.String("device", v.Port.Name)),
		timing: newTiming(tickKey.Via(table).Get(cfg), backoffKey.Via(table).Get(cfg), v.Env.PeerTimeout),
		roce:   v.Port.State().RoCE(), checkGID: checkGIDKey.Via(table).Get(cfg), badSourceQP: v.Device.Quirks.BadSourceQP,
		peers: map[peerKey]*peer{}, endpoints: map[uint32]*endpoint{}, indexed: map[requestKey]*endpoint{},
		salvaged: map[*endpoint][]recovery.Message{},
		lastID:   rand.Uint32N(noEndpoint), lastSerial: rand.Uint32(),
	}
	if err := i.queue.open(i, table); err != nil {
		_ = i.queue.close() // the first error says more
		return nil, err
	}
	// Peers are likely to be as short of buffers as we are.
	i.maxWindow = i.queue.allowance.Bound(windowKey, i.queue.receives/2+1) - 1
	i.backlog = backlog{budget: backlogKey.Via(table).Get(cfg), large: i.queue.mtu.Bytes()}
	return i, nil
}

// fit returns one of the port's addresses with our own MTU, as our buffers do not grow with the port's.
func (i *iface) fit(address []byte) adapter.Address {
	device, _, _ := adapter.ParseAddress(address)
	device.MTU = min(device.MTU, i.queue.mtu)
	return device
}

func (i *iface) Address() uct.Address {
	qpn := make([]byte, qpnSize)
	putUint24(qpn, i.queue.number)
	return uct.Address{Device: i.fit(i.view.Address()).Encode(), Interface: qpn}
}

func (i *iface) Reachable(peer uct.Address) error {
	if _, err := parseQPN(peer.Interface); err != nil {
		return err
	}
	return i.view.Reachable(peer.Device)
}

// Locate implements [topology.Locator].
func (i *iface) Locate(device []byte) topology.Place { return i.view.Locate(device) }

// SecondDevice implements [topology.Multihomed].
func (i *iface) SecondDevice() []byte { return i.fitIfAny(i.view.SecondAddress()) }

// LinkLocalDevice implements [topology.Multihomed].
func (i *iface) LinkLocalDevice() []byte { return i.fitIfAny(i.view.LinkLocalAddress()) }

func (i *iface) fitIfAny(device []byte) []byte {
	if device == nil {
		return nil
	}
	return i.fit(device).Encode()
}

// NeedsLinkLocal implements [topology.Multihomed].
func (i *iface) NeedsLinkLocal(peer []byte) bool { return i.view.NeedsLinkLocal(peer) }

// DeviceFor implements [topology.Multihomed].
func (i *iface) DeviceFor(peer []byte) []byte { return i.fit(i.view.AddressFor(peer)).Encode() }

func (i *iface) Progress() int {
	if i.err != nil {
		return 0
	}
	work, err := i.queue.poll()
	if err != nil {
		i.err = fmt.Errorf("%w: the completion queue of QP %#x on %s broke: %w",
			ucs.ErrUnreachable, i.queue.number, i.view.Port.Name, err)
		for _, e := range i.endpoints {
			if e.state != ended {
				e.fail(i.err)
			}
		}
		return 1
	}
	if i.resolver.Due() {
		work += i.resolver.Finish()
	}
	if i.ticker.due.Load() {
		i.tick()
		work++
	}
	return work + i.serve()
}

func (i *iface) Arm() bool {
	if i.err != nil {
		return true
	}
	waiting := len(i.queue.batch) > 0 || i.firstReady != nil && i.queue.hasRoom()
	return !waiting && !i.queue.faulted.Load() && !i.resolver.Due() && !i.ticker.due.Load() && i.queue.poller.Arm()
}

func (i *iface) Close() error {
	if i.endpoints == nil {
		return nil
	}
	for _, e := range i.endpoints {
		_ = e.Close() // it cannot fail
	}
	i.serve()
	for _, e := range i.endpoints {
		i.forget(e)
	}
	i.resolver.Close()
	if i.ticker.timer != nil {
		i.ticker.timer.Stop()
	}
	i.err, i.endpoints = ucs.ErrClosed, nil
	return i.queue.close()
}
