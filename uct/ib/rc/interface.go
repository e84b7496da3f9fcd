package rc

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/uctext/topology"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

const pollBatch = 64

// What other goroutines tell Progress.
const (
	signalTick uint32 = 1 << iota
	signalPort
	signalFault
	signalLoss
)

// iface is one worker's use of a port.
type iface struct {
	view    *adapter.View
	wake    func()
	variant variant
	signals atomic.Uint32
	faults  faults
	closed  bool

	lastReceives lastReceives

	// The rest is made for the first endpoint.
	tuning
	budgeted  bool
	poller    *adapter.Poller
	reader    adapter.Reader
	resolver  *adapter.Resolver
	tx        sender
	rx        receiver
	keepalive keepalive
	tailLoss  tailLoss
	flushed   uct.Registration // what peers read in Flush
	unwatch   func()

	backlog backlog
	// doomed endpoints are told of their failure once the completions before it
	// are through. While unsettled is set, those may still be in the queue.
	doomed    []*endpoint
	unsettled bool
	broken    error // of the completion queue

	refused bool // a call gave ErrBusy
	roomier bool // something that had to wait may succeed now

	endpoints directory
}

func (i *iface) Address() uct.Address { return uct.Address{Device: i.view.Address()} }

func (i *iface) Reachable(peer uct.Address) error {
	if i.matchesTags(peer) {
		return errMatchesTags
	}
	return i.view.Reachable(peer.Device)
}

// Locate implements [topology.Locator].
func (i *iface) Locate(device []byte) topology.Place { return i.view.Locate(device) }

// SecondDevice implements [topology.Multihomed].
func (i *iface) SecondDevice() []byte { return i.view.SecondAddress() }

// LinkLocalDevice implements [topology.Multihomed].
func (i *iface) LinkLocalDevice() []byte { return i.view.LinkLocalAddress() }

// NeedsLinkLocal implements [topology.Multihomed].
func (i *iface) NeedsLinkLocal(peer []byte) bool { return i.view.NeedsLinkLocal(peer) }

// DeviceFor implements [topology.Multihomed].
func (i *iface) DeviceFor(peer []byte) []byte { return i.view.AddressFor(peer) }

// start makes what the endpoints share. Each send request and receive buffer has
// a place in the completion queue, since an error completes them all.
func (i *iface) start() (err error) {
	i.budgeted = true
	if i.tuning, err = i.variant.tune(i.view, i.view.Device.Budget.Join()); err != nil {
		return err
	}
	i.resolver = i.view.NewResolver(i.wake)
	if i.poller, err = i.view.NewPoller(i.requests+i.receiveRoom, pollBatch, i.wake); err != nil {
		return err
	}
	if err = i.tx.open(i.view, &i.tuning); err != nil {
		return err
	}
	if i.reader, err = i.rx.open(i.view, &i.tuning, i.poller); err != nil {
		return err
	}
	i.flushed, err = i.view.Device.RegisterFlushWord()
	if err != nil {
		return err
	}
	i.endpoints.all = map[uint32]*endpoint{}
	i.unwatch = i.view.Device.Watch(i.onEvent)
	return nil
}

// stop undoes as much of start as was done, after the QPs are gone.
func (i *iface) stop() (err error) {
	if i.unwatch != nil {
		i.unwatch()
		i.faults.take()
	}
	if i.flushed != nil {
		err = i.flushed.Close(0)
	}
	if i.budgeted {
		i.budgeted = false
		i.view.Device.Budget.Leave()
	}
	i.keepalive.stop()
	i.tailLoss.stop()
	err = errors.Join(err, i.rx.close(), i.tx.close(), i.poller.Close())
	i.poller, i.reader, i.flushed, i.unwatch, i.backlog, i.doomed, i.broken = nil, nil, nil, nil, nil, nil, nil
	return err
}

func (i *iface) Close() (err error) {
	i.closed = true
	for _, e := range i.endpoints.all {
		e.retire()
	}
	if i.resolver != nil {
		i.resolver.Close()
	}
	for _, e := range i.endpoints.all {
		err = errors.Join(err, e.destroy())
	}
	return errors.Join(err, i.stop())
}

func (i *iface) signal(bit uint32) {
	i.signals.Or(bit)
	i.wake()
}

func (i *iface) Progress() (work int) {
	if i.poller == nil {
		return 0
	}
	if i.signals.Load() != 0 {
		i.takeSignals()
	}
	if i.resolver.Due() {
		work = i.resolver.Finish()
	}
	work += i.tx.batched
	i.submit()
	var n int
	if i.unsettled || len(i.backlog) > 0 || i.broken != nil {
		n = i.catchUp()
	} else {
		var err error
		n, err = i.reader.Read((*completions)(i))
		if err != nil {
			i.pollFailed(err)
		}
	}
	if n > 0 {
		work += n
		i.roomier = i.refused
	}
	if i.rx.due() || len(i.rx.owed)+i.keepalive.due+len(i.doomed) > 0 {
		work += i.finishPoll()
	}
	return work
}

func (i *iface) takeSignals() {
	signals := i.signals.Swap(0)
	if signals&signalPort != 0 {
		i.checkPort()
	}
	if signals&signalFault != 0 {
		i.checkFaults()
	}
	if signals&signalTick != 0 {
		i.tick()
	}
	if signals&signalLoss != 0 {
		i.checkForLoss()
	}
}

// finishPoll does what the completions and the timers have made due.
func (i *iface) finishPoll() (work int) {
	// Buffers go back before a grant invites more messages. Those of the backlog wait, which bounds it.
	if i.rx.due() && len(i.backlog) == 0 {
		i.rx.spent = 0
		if err := i.reader.Refill(); err != nil {
			i.breakDown(err)
		}
	}
	if len(i.rx.owed) > 0 && len(i.backlog) == 0 {
		work += i.sendGrants()
	}
	if i.keepalive.due > 0 {
		work += i.probe()
	}
	if len(i.doomed) > 0 {
		work += i.reportDoomed()
	}
	return work
}

// catchUp handles completions from the backlog, and returns how many.
func (i *iface) catchUp() int {
	if i.unsettled {
		i.unsettled = false
		i.drain()
	}
	return i.backlog.handOver((*completions)(i))
}

// drain empties the completion queue into the backlog. It ends, because nothing
// is posted meanwhile.
func (i *iface) drain() {
	for n := 1; n > 0 && i.broken == nil; {
		var err error
		n, err = i.reader.Read(&i.backlog)
		if err != nil {
			i.pollFailed(err)
		}
	}
}

func (i *iface) pollFailed(err error) { i.breakDown(fmt.Errorf("poll a completion queue: %w", err)) }

func (i *iface) Arm() bool {
	if i.poller == nil {
		return true
	}
	i.submit()
	if i.roomier {
		i.refused, i.roomier = false, false
		return false
	}
	if i.signals.Load() != 0 || i.resolver.Due() || len(i.backlog) > 0 || len(i.doomed) > 0 ||
		i.keepalive.due > 0 && i.tx.free > reservedRequests {
		return false
	}
	return i.broken != nil || i.reader.Arm()
}

// busy refuses a call, and posts what the caller would otherwise wait for in vain.
func (i *iface) busy() error {
	i.submit()
	i.refused, i.roomier = true, false
	return uct.ErrBusy
}

// ready makes sure that a new endpoint has working queues.
func (i *iface) ready() error {
	switch {
	case i.closed:
		return fmt.Errorf("%w: the interface of %s", ucs.ErrClosed, i.view.Port.Name)
	case i.broken != nil && len(i.endpoints.all) > 0:
		return fmt.Errorf("%w: %s: %w", ucs.ErrUnreachable, i.view.Port.Name, i.broken)
	case i.broken != nil:
		if err := i.stop(); err != nil {
			return err
		}
	case i.poller != nil:
		return nil
	}
	if err := i.start(); err != nil {
		return errors.Join(err, i.stop())
	}
	return nil
}
