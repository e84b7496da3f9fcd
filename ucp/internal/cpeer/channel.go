package cpeer

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/probing"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// channel is a dialed or accepted connection to a C worker, and its [uct.Handler].
//
// It belongs to no endpoint. C pairs connections and endpoints by separate counts, so the
// two directions of one channel may serve different endpoints, and an endpoint may be spoken
// to on channels that it never sends on.
type channel struct {
	worker *Worker
	iface  *core.Iface
	conn   uct.Endpoint // nil once closed
	users  []*pairing
	search *portSearch // that it is a probe of
	expiry ucs.Timer
	// stranger is set while the channel counts in [Worker.unnamed].
	stranger bool
	// discarded is set if it stays only to acknowledge the answer to its dial.
	discarded bool

	// source gets the messages. Until one of them has named it, it is a guess.
	source *pairing
	named  bool
	// wrongGuess is an earlier source that may still lack the end of a message.
	wrongGuess *pairing
}

// Accept takes a connection that no ucxgo worker has made, as [uct.Params.Accept] does.
func (w *Worker) Accept(iface *core.Iface, conn uct.Endpoint) uct.Handler {
	refusal := errors.New("a peer built on C UCX needs Options.AllowCPeers")
	if w.core.Settings.AllowCPeers {
		refusal = w.messages.CheckRoom()
	}
	if refusal != nil {
		w.core.NoteRejected(core.DescribeConn(iface, conn), refusal.Error())
		return nil
	}
	if w.core.Closing() || w.unnamed >= wireup.MaxStrangers {
		return nil
	}
	c := &channel{worker: w, iface: iface, conn: conn, stranger: true}
	w.unnamed++
	w.unnamedOn[iface]++
	c.open()
	return c
}

// dial returns a channel to the peer of a pair. The transport may return a connection that
// C has made to us, and that will do unless it serves another endpoint.
func (w *Worker) dial(pair *wireup.Pair) (*channel, error) {
	dial := pair.Interface.(uct.Dialer).Dial
	if d, ok := pair.Interface.(uct.CDialer); ok {
		dial = d.DialC
	}
	c := &channel{worker: w, iface: pair.Iface}
	for {
		conn, err := dial(pair.Peer(), c)
		if err != nil {
			return nil, err
		}
		accepted := w.channels[conn]
		if accepted == nil {
			c.conn = conn
			c.open()
			return c, nil
		}
		if !accepted.named {
			return accepted, nil
		}
	}
}

func (c *channel) open() {
	c.worker.channels[c.conn] = c
	c.iface.CountConnection(1)
}

func (c *channel) close() {
	if c.conn == nil {
		return
	}
	w := c.worker
	if err := c.conn.Close(); err != nil {
		w.core.Log.Warn("closing a lane", zap.Stringer("lane", c.iface), zap.Error(err))
	}
	if c.expiry != nil {
		c.expiry.Stop()
	}
	c.uncount()
	c.iface.CountConnection(-1)
	delete(w.channels, c.conn)
	c.conn = nil
}

func (c *channel) uncount() {
	if c.stranger {
		c.stranger = false
		c.worker.unnamed--
		c.worker.unnamedOn[c.iface]--
	}
}

// shared reports whether C may take a channel that we have dialed for an endpoint of its own,
// which would fail if we closed it.
func (c *channel) shared() bool {
	_, numbered := c.iface.Interface.(uct.CDialer)
	return numbered
}

// discard closes the channel, but not before UD has acknowledged C's answer. C would repeat
// that until its timeout, at which a build with assertions aborts.
func (c *channel) discard() {
	c.discarded = true
	if c.shared() || !probing.Pending(c.conn) {
		c.close()
	}
}

// Answered implements [probing.Handler].
func (c *channel) Answered() {
	c.worker.core.Later(func() {
		if c.discarded {
			c.close()
		}
		if s := c.search; s != nil {
			s.prober.Answered(s.probes[c])
		}
		for _, p := range slices.Clone(c.users) {
			p.channelAnswered(c)
		}
	})
}

func (c *channel) join(p *pairing) {
	if !slices.Contains(c.users, p) {
		c.users, p.channels = append(c.users, p), append(p.channels, c)
	}
}

// spareFor is how long a channel outlives an unpaired endpoint if C's answer has not come on it.
// It may then be that of the program's own endpoint, which has yet to send a message or a keepalive.
const spareFor = 10 * time.Minute

// maxSpared bounds the descriptors that go to such channels, however often a program connects.
const maxSpared = 256

// spare counts c among them, in place of the oldest if there is no room.
func (c *channel) spare() {
	w := c.worker
	w.spared = slices.DeleteFunc(w.spared, func(other *channel) bool { return other == c || other.conn == nil || len(other.users) > 0 })
	if len(w.spared) == maxSpared {
		w.spared[0].close()
		w.spared = slices.Delete(w.spared, 0, 1)
	}
	w.spared = append(w.spared, c)
}

// leave follows the end of a user. After a Close the channel stays for a while, since C's
// own close fails unless its flush is answered.
func (c *channel) leave(p *pairing) {
	c.users = slices.DeleteFunc(c.users, func(user *pairing) bool { return user == p })
	c.followPause()
	if len(c.users) > 0 || c.conn == nil || c.discarded {
		return
	}
	w := c.worker.core
	stay, spared := w.Settings.PeerTimeout, c.worker.Unpaired && c.shared() && !c.named
	if spared {
		stay = max(stay, spareFor)
		c.spare()
	}
	switch {
	case !spared && !errors.Is(p.Endpoint.Err(), ucs.ErrClosed):
		c.discard()
	case c.expiry != nil:
		c.expiry.Reset(stay)
	default:
		c.expiry = w.Clock.AfterFunc(stay, func() {
			w.Lock()
			defer w.Unlock()
			if len(c.users) == 0 {
				c.close()
			}
		})
	}
}

// followPause pauses the channel while its source is paused, and reports whether it can.
func (c *channel) followPause() bool {
	pauser, able := c.conn.(uct.Pauser)
	if able {
		pauser.Pause(c.source.alive() && c.source.Endpoint.Paused())
	}
	return able || c.conn == nil
}

// Failed implements [uct.Handler].
func (c *channel) Failed(err error) { c.worker.core.Later(func() { c.fail(err) }) }

func (c *channel) fail(err error) {
	c.close()
	if s := c.search; s != nil {
		s.prober.Failed(s.probes[c], err)
	}
	for _, p := range slices.Clone(c.users) {
		p.channelFailed(c, err)
	}
}

// answerLate tells C, once, that it has sent to an endpoint that is gone.
func (c *channel) answerLate() {
	e := c.source.Endpoint
	if to := e.Peer().Endpoint; c.named && to != 0 {
		e.Peer().Endpoint = 0
		c.worker.core.Later(func() { c.sayRemoved(e.ID(), to) })
	}
}

// sayRemoved answers for an endpoint that is gone. C asks again if this is lost.
func (c *channel) sayRemoved(from, to uint64) {
	if c.conn != nil {
		m := wire.CWireup{Step: wire.Removed, From: from, To: to, Address: wire.Address{Worker: c.worker.core.ID}}
		_ = c.conn.Send(wire.IDWireup, nil, m.Append(nil), 0)
	}
}
