package ucp

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// channel is a dialed or accepted connection to a C worker, and its [uct.Handler].
//
// It belongs to no endpoint. C pairs connections and endpoints by separate counts,
// so the two directions of one channel may serve different endpoints, and an endpoint
// may be spoken to on channels that it never sends on.
type channel struct {
	worker *Worker
	local  *wireup.Local
	conn   uct.Endpoint // nil once closed
	users  []*Endpoint
	expiry ucs.Timer

	// source gets the messages. Until one of them names it, it is a guess.
	source *Endpoint
	named  bool
	guess  *Endpoint // the earlier source, which may lack the end of a message
}

var errNameless = fmt.Errorf("%w: the C peer has not said who it is; have it send with UCP_AM_SEND_FLAG_REPLY, "+
	"or Connect to its address", ucs.ErrUnsupported)

// acceptC is accept for a connection that no ucxgo worker made.
func (w *Worker) acceptC(local *wireup.Local, conn uct.Endpoint) uct.Handler {
	why := w.overfull()
	if !w.context.allowC {
		why = "a peer built on C UCX needs Options.AllowCPeers"
	}
	if why != "" {
		w.context.log.Info("connection rejected", zap.Stringer("lane", local), zap.String("reason", why))
		return nil
	}
	if w.closing || w.nameless >= maxStrangers {
		return nil
	}
	k := &channel{worker: w, local: local, conn: conn}
	k.open()
	return k
}

func (w *Worker) dialC(pair *wireup.Pair) (k *channel, err error) {
	k = &channel{worker: w, local: pair.Local}
	dial := pair.Interface.(uct.Dialer).Dial
	if d, ok := pair.Interface.(uct.CDialer); ok {
		dial = d.DialC
	}
	for {
		if k.conn, err = dial(pair.Peer(), k); err != nil {
			return nil, err
		}
		accepted := w.channels[k.conn]
		if accepted == nil {
			k.open()
			return k, nil
		} else if !accepted.named {
			return accepted, nil
		}
	}
}

func (k *channel) open() {
	k.worker.channels[k.conn] = k
	k.worker.nameless++
}

func (k *channel) close() {
	if k.conn == nil {
		return
	}
	w := k.worker
	if err := k.conn.Close(); err != nil {
		w.context.log.Warn("closing a lane", zap.Stringer("lane", k.local), zap.Error(err))
	}
	if k.expiry != nil {
		k.expiry.Stop()
	}
	if !k.named {
		w.nameless--
	}
	delete(w.channels, k.conn)
	k.conn = nil
}

func (k *channel) join(e *Endpoint) {
	if !slices.Contains(k.users, e) {
		k.users, e.paired.channels = append(k.users, e), append(e.paired.channels, k)
	}
}

// keepLanes turns the paired lanes of a closed endpoint into channels, so that they
// stay as long as those. That is safe only if no operation is left on them.
func (e *Endpoint) keepLanes() {
	if !errors.Is(e.err, ucs.ErrClosed) || e.wiring != nil || !e.started.empty() || e.exchanging() {
		return
	}
	for _, l := range e.lanes {
		if l != nil && l.conn != nil && l.local.Caps.Paired {
			k := &channel{worker: e.worker, local: l.local, conn: l.conn}
			k.open()
			k.name(e)
			l.conn, e.paired.kept = nil, k
		}
	}
}

// answerLate tells C, once, that it has sent to an endpoint that is gone.
func (k *channel) answerLate() {
	if e := k.source; k.named && e.peerID != 0 {
		to := e.peerID
		e.peerID = 0
		k.worker.later(func() { k.sayRemoved(e.id, to) })
	}
}

// leave follows the end of e. After a Close the channel stays for a while, since C's
// own close fails unless its flush is answered.
func (k *channel) leave(e *Endpoint) {
	k.users = slices.DeleteFunc(k.users, func(user *Endpoint) bool { return user == e })
	k.pace()
	switch w := k.worker; {
	case len(k.users) > 0 || k.conn == nil:
	case !errors.Is(e.err, ucs.ErrClosed):
		k.close()
	case k.expiry != nil:
		k.expiry.Reset(w.context.peerTimeout)
	default:
		k.expiry = w.context.clock.AfterFunc(w.context.peerTimeout, func() {
			w.mu.Lock()
			defer w.unlock()
			if len(k.users) == 0 {
				k.close()
			}
		})
	}
}

// pace pauses the channel while its source is paused, and reports whether it can.
func (k *channel) pace() bool {
	p, ok := k.conn.(uct.Pauser)
	if e := k.source; ok {
		p.Pause(e != nil && e.err == nil && e.mail != nil && e.mail.paused)
	}
	return ok || k.conn == nil
}

// name settles whose messages come on the channel, unless that is known.
func (k *channel) name(e *Endpoint) {
	if k.named || k.conn == nil {
		return
	}
	if k.source != e {
		k.guess = k.source
	}
	k.source, k.named = e, true
	k.worker.nameless--
	k.join(e)
	k.dropGuess()
	k.worker.later(func() { k.pace() })
}

func (k *channel) dropGuess() {
	if e := k.guess; e != nil && (e.mail == nil || len(e.mail.partial) == 0) {
		if k.guess = nil; e.paired.nameless {
			e.fail(fmt.Errorf("%w: %w", ucs.ErrClosed, errNameless))
		}
	}
}

// Receive implements [uct.Handler].
func (k *channel) Receive(id uint8, data []byte) {
	if id == wire.IDWireup {
		data = slices.Clone(data)
		k.worker.later(func() { k.stepWireup(data) })
		return
	}
	if !k.named && !k.identify(id, data) {
		return
	}
	e := k.source
	if g := k.guess; g != nil && id == wire.IDTagMore {
		if part, _, _ := wire.ParsePart(id, data); g.mail.partial[part.Of] != nil {
			e = g
			defer k.dropGuess()
		}
	}
	if e.err == nil || e.lingering() {
		e.receiveFromC(id, data)
	} else {
		k.answerLate()
	}
}

// identify finds a source for a message, and reports whether there is one.
func (k *channel) identify(id uint8, data []byte) bool {
	w := k.worker
	var e *Endpoint
	switch name, value := wire.Addressee(id, data); name {
	case wire.NamesEndpoint:
		e = w.endpoints[value]
	case wire.NamesExchange:
		if o, id := w.ops.inSlot(value); o != nil && o.endpoint != nil && o.endpoint.maskID(id) == value {
			e = o.endpoint
		}
	case wire.NamesAccess:
		if f, id := w.fragments.inSlot(value); f != nil && f.op.endpoint.maskID(id) == value {
			e = f.op.endpoint
		}
	default:
		if (k.source == nil || k.source.err != nil) && !w.closing {
			k.source = k.newNameless()
		}
		return k.source != nil
	}
	if e == nil || e.paired == nil || e.err != nil && !e.lingering() {
		return false
	}
	k.name(e)
	return true
}

// newNameless makes the endpoint for messages that come with no wireup.
func (k *channel) newNameless() *Endpoint {
	e := k.worker.newForeign()
	e.wiring, e.paired.nameless = nil, true
	e.offerWindow()
	e.addOutlet(k)
	return e
}

// sayRemoved answers for an endpoint that is gone. C asks again if this is lost.
func (k *channel) sayRemoved(from, to uint64) {
	if k.conn != nil {
		m := wire.CWireup{Step: wire.Removed, From: from, To: to, Address: wire.Address{Worker: k.worker.id}}
		_ = k.conn.Send(wire.IDWireup, nil, m.Append(nil), 0)
	}
}

// Failed implements [uct.Handler].
func (k *channel) Failed(err error) { k.worker.later(func() { k.fail(err) }) }

func (k *channel) fail(err error) {
	k.close()
	for _, e := range slices.Clone(k.users) {
		out := e.paired.outlet
		if e.err != nil || out.closed || !slices.Contains(out.channels, k) {
			continue
		}
		if out.chosen || e.wiring == nil && len(out.channels) == 1 {
			e.failSoon(e.messages.peerFailed(err))
			continue
		}
		out.channels = slices.DeleteFunc(out.channels, func(other *channel) bool { return other == k })
		if e.wiring != nil {
			e.noteAbsent(k.local, err)
			e.dialNextC()
		}
	}
}

// Place implements [bulk.Placer].
func (k *channel) Place(id uint8, head []byte, length int) (skip int, buf []byte) {
	if !k.named {
		return 0, nil
	}
	return k.source.messages.Place(id, head, length)
}

// Release implements [bulk.Placer].
func (k *channel) Release() { k.source.messages.Release() }

// Placed implements [bulk.Placer].
func (k *channel) Placed(id uint8, head []byte, length int, whole bool) {
	if k.named {
		k.source.messages.Placed(id, head, length, whole)
	}
}
