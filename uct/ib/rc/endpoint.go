package rc

import (
	"container/list"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/backpressure"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// closeWait bounds how long Close waits for our own adapter to flush a QP.
const closeWait = 100 * time.Millisecond

var (
	errUnconnected = fmt.Errorf("%w: the endpoint is not connected yet", ucs.ErrInvalid)
	errClosed      = fmt.Errorf("%w: the endpoint", ucs.ErrClosed)
)

// endpoint is one QP.
type endpoint struct {
	iface   *iface
	qp      verbs.QP          // nil once closed
	work    adapter.WorkQueue // of qp
	handler uct.Handler       // nil once it may hear no more
	err     error             // why no operation can start
	number  uint32
	stalled backpressure.Waiter // for credit

	// The newest request, the newest that asks for a completion, and the newest that has ended.
	added, signaled, completed serial
	failed                     serial // how many of those that have ended
	kept                       requests

	buffers          int // how many send buffers it holds
	inline           int
	narrow           int // the most inline data of a request that counts once
	maxMessage       int
	credits          credits
	forC, tagged     bool // tagged: it has the form of C's rc_mlx5
	owes             bool // it is in the receiver's list
	written          bool // since the last Flush
	connected        bool
	paused, withheld bool // withheld: a grant that was asked for meanwhile
	connecting       bool // the resolver has the QP, and err starts as ErrBusy

	peer      address
	path      adapter.Path
	turn      *list.Element // in the keepalive's round
	probeFrom time.Time
	stall     stall

	// late is the handler that takes messages after its failure; see [recovery.Handler].
	late        uct.Handler
	salvaged    bool
	undelivered []recovery.Message
	unconfirmed []recovery.Post
	own         *ownQueue // nil with an SRQ
}

func (i *iface) NewEndpoint(h uct.Handler) (uct.PairedEndpoint, error) {
	e, err := i.newEndpoint(h)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (i *iface) newEndpoint(h uct.Handler) (*endpoint, error) {
	if err := i.ready(); err != nil {
		return nil, err
	}
	limits := verbs.QPLimits{Sends: i.depth, Inline: i.inline}
	if !i.shared {
		var err error
		if limits.Receives, err = i.ownReceives(); err != nil {
			return nil, err
		}
	}
	op := fmt.Sprintf("create an RC QP on %s for %d requests of %d inline bytes", i.view.Port.Name, i.depth, i.inline)
	qp, err := i.view.CreateQP(op, verbs.QPInit{
		Type: verbs.RC, SendCQ: i.poller.CQ, RecvCQ: i.poller.CQ, SRQ: i.rx.srq,
		QPLimits: limits, InlineResponse: i.inlineResponse,
	})
	if err != nil {
		return nil, err
	}
	i.inline = min(i.inline, qp.Limits().Inline) // spares the next QP the search
	e := &endpoint{
		iface: i, qp: qp, work: i.tx.batch.WorkQueue(qp), handler: h, err: errUnconnected, number: qp.Number(),
		narrow: qp.Limits().Inline, maxMessage: uct.MinMessage,
	}
	i.tx.firstSerial += serialStep
	e.added, e.signaled, e.completed = i.tx.firstSerial, i.tx.firstSerial, i.tx.firstSerial
	e.inline = min(adapter.MaxInline(e.work, e.narrow), i.tx.maxInline)
	if !i.shared {
		if err := i.rx.own.add(e, limits.Receives); err != nil {
			return nil, errors.Join(err, i.view.CloseQP(qp))
		}
	} else if i.view.Device.Quirks.ReportsLastReceive {
		i.lastReceives.expect(e.number)
	}
	i.faults.forget(e.number)
	i.endpoints.all[e.number] = e
	return e, nil
}

func (e *endpoint) Address() []byte {
	if errors.Is(e.err, errClosed) {
		return nil
	}
	i := e.iface
	key, _ := adapter.ParseKey(i.flushed.Key()) // our own
	receives := i.receives
	if e.own != nil {
		receives = e.own.pool.Count
	}
	a := address{
		qp: e.number, flushKey: key.Remote,
		segment: uint32(i.segment), receives: uint16(receives), reads: uint8(i.readsIn),
	}
	if e.forC {
		return a.encodeForC(e.tagged, i.view.Device.FlushKeyForC())
	}
	return a.encode()
}

// working reports whether the endpoint is connected, or soon will be.
func (e *endpoint) working() bool { return e.err == nil || errors.Is(e.err, uct.ErrBusy) }

func (e *endpoint) String() string {
	if !e.connected {
		return fmt.Sprintf("QP %#x of %s", e.number, e.iface.view.Port.Name)
	}
	return fmt.Sprintf("QP %#x of %v, to QP %#x", e.number, &e.path, e.peer.qp)
}

// Close must see all of the QP's completions. Destroying it may drop those in
// the queue, and the receive buffers with them, or may leave them to be taken
// for those of the next QP with the same number.
func (e *endpoint) Close() error {
	if e.qp == nil {
		return nil
	}
	i := e.iface
	live := e.turn != nil
	if e.retire(); e.connecting {
		return nil // broughtUp does the rest
	}
	if live && e.qp.Modify(&verbs.QPAttr{State: verbs.StateError}, verbs.AttrState) == nil {
		i.lastReceives.await(e.number)
		// Not every device says when a QP has let go of its last receive buffer.
		// The flush of a send that was posted afterwards is the next best sign.
		e.mark(nil)
		for end := time.Now().Add(closeWait); e.outstanding() > 0 && i.broken == nil && time.Now().Before(end); {
			e.sweep()
		}
	}
	e.sweep()
	err := e.destroy()
	e.sweep()
	if err == nil { // or else the device may still use their memory
		e.release(e.added, errClosed)
	}
	if i.roomier = i.refused || len(i.rx.owed) > 0 || i.rx.due(); i.roomier || len(i.backlog) > 0 {
		i.wake()
	}
	return err
}

// retire ends the endpoint for its user.
func (e *endpoint) retire() {
	e.handler, e.late, e.err = nil, nil, errClosed
	e.iface.keepalive.forget(e)
	e.dropBatch()
}

// sweep handles the completions of a retired endpoint, and keeps the others'.
func (e *endpoint) sweep() {
	i := e.iface
	i.drain()
	i.backlog = slices.DeleteFunc(i.backlog, func(c early) bool {
		if c.QP != e.number {
			return false
		}
		c.handTo((*completions)(i))
		return true
	})
}

func (e *endpoint) destroy() error {
	e.dropBatch()
	err := e.iface.view.CloseQP(e.qp)
	e.iface.endpoints.remove(e)
	e.iface.lastReceives.forget(e.number)
	e.qp = nil
	if e.own != nil {
		e.iface.rx.own.remove(e.own)
		if err == nil { // or else the device may still write to them
			err = e.own.pool.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("destroy %v: %w", e, err)
	}
	return nil
}
