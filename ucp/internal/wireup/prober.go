package wireup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// prober carries a [search] out. It sends a Hello on each pair that is to be tried, and takes
// the Challenge as its answer.
type prober struct {
	*Attempt
	search  *search
	history *History
	hello   wire.Control
	probes  []*probe
	timer   ucs.Timer
	stopped bool
	// found is called at the end. The endpoint then has only the lane of sel.first.
	found func(sel *selection, challenge wire.Nonce)
}

// probe is an open connection.
type probe struct {
	lane      *core.Lane
	pair      *Pair
	challenge wire.Nonce
}

func (p *prober) start() {
	p.advance()
	if p.Endpoint.Err() == nil {
		p.wind()
	}
}

func (p *prober) wind() {
	w := p.Endpoint.Worker()
	// The longest wait must fit in the peer timeout.
	period := min(searchTick, w.Settings.PeerTimeout/(maxPatience+patience))
	if p.timer == nil {
		p.timer = w.Clock.AfterFunc(period, p.tick)
	} else {
		p.timer.Reset(period)
	}
}

func (p *prober) stop() {
	p.stopped = true
	if p.timer != nil {
		p.timer.Stop()
	}
}

func (p *prober) tick() {
	w := p.Endpoint.Worker()
	w.Lock()
	defer w.Unlock()
	if p.stopped {
		return
	}
	w.Progress()
	w.Later(func() { // behind the answers that have come
		if p.stopped || p.Endpoint.Err() != nil {
			return
		}
		p.dial(p.search.tick())
		p.advance()
		if !p.stopped {
			p.wind()
		}
	})
}

// retry follows a long silence on all paths.
func (p *prober) retry() {
	p.dial(p.search.lastResort())
	p.advance()
}

// advance dials what has become needed, and ends the search if it is over.
func (p *prober) advance() {
	for pairs := p.search.needed(); len(pairs) > 0; pairs = p.search.needed() {
		p.dial(pairs)
	}
	switch sel, final := p.search.result(); {
	case p.Endpoint.Err() != nil:
	case final:
		p.finish(&sel)
	case p.search.exhausted():
		p.FailUnreachable()
	}
}

func (p *prober) dial(pairs []*Pair) {
	e := p.Endpoint
	for _, pair := range pairs {
		if e.Err() != nil {
			return
		}
		l := NewLane(e, pair)
		if err := dial(l, pair); err != nil {
			p.search.states[pair] = failed
			p.DropLane(l, err)
			continue
		}
		e.AddLane(l)
		p.probes = append(p.probes, &probe{lane: l, pair: pair})
		l.QueueControl(p.hello)
	}
}

func (p *prober) indexOf(l *core.Lane) int {
	return slices.IndexFunc(p.probes, func(pr *probe) bool { return pr.lane == l })
}

// errMisled is for separate fabrics, whose addresses and queue pair numbers may well be alike.
var errMisled = fmt.Errorf("%w: its address belongs to another port on this fabric", ucs.ErrUnreachable)

// onChallenge reports whether the message comes in its turn.
func (p *prober) onChallenge(l *core.Lane, m *wire.Control) bool {
	pr := p.probes[p.indexOf(l)]
	switch named := m.Worker != 0; {
	case p.search.hasAnswered(pr.pair):
		return false
	case named && pr.pair.Caps.Adapter && (m.Worker != p.Endpoint.Peer().Worker || int(m.Lane) != pr.pair.Target):
		p.onFailure(l, errMisled)
	default:
		pr.challenge = m.Nonce
		p.search.noteAnswer(pr.pair)
		p.Endpoint.Heard()
		p.advance()
	}
	return true
}

func (p *prober) onFailure(l *core.Lane, err error) {
	if errors.Is(err, ucs.ErrTimeout) && !errors.Is(err, ucs.ErrPeerFailed) {
		err = fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err) // as when our own timeout comes first
	}
	i := p.indexOf(l)
	p.search.states[p.probes[i].pair] = failed
	p.probes = slices.Delete(p.probes, i, i+1)
	p.DropLane(l, err)
	p.advance()
}

func (p *prober) finish(sel *selection) {
	p.stop()
	p.report(sel)
	var first *probe
	for _, pr := range p.probes {
		if pr.pair == sel.first {
			first = pr
		} else if p.search.hasAnswered(pr.pair) {
			sayGoodbye(pr.lane)
		}
	}
	p.Endpoint.KeepOnly(first.lane)
	p.found(sel, first.challenge)
}

// sayGoodbye comes before closing a probe, as not every transport tells the peer of a close.
func sayGoodbye(l *core.Lane) {
	l.QueueControl(wire.Control{Kind: wire.Goodbye})
	l.SetExpendable()
	l.SendQueued()
}

// report remembers which links have answered, and says so if the silent ones are missed.
func (p *prober) report(sel *selection) {
	e, s := p.Endpoint, p.search
	now := e.Worker().Clock.Now()
	var silent []string
	var unforeseen bool
	for _, pair := range s.plan.Dialable {
		switch l := pair.link; {
		case !pair.Caps.Network:
		case s.hasAnswered(pair):
			p.history.note(l.linkID, clean, now)
		case pair == l.dialable[0] && s.silent(l):
			found := late
			if s.quiet >= patience || s.firstLeft(l) == nil {
				found = dead
			}
			if found > l.record { // it is not renewed, so that a dead link gets the full wait now and then
				p.history.note(l.linkID, found, now)
			}
			if !slices.Contains(silent, pair.Device) {
				silent = append(silent, pair.Device)
			}
			unforeseen = unforeseen || pair.Caps.Adapter && l.record != dead
		}
	}
	if len(silent) == 0 {
		return
	}
	if best := s.selectFrom(func(*Pair) bool { return true }); !sel.worseThan(&best) {
		return
	}
	devices := strings.Join(silent, ", ")
	e.NoteAbsent(&reasons.Reason{Err: fmt.Errorf("the peer does not answer on some or all paths from %s", devices), Weight: reasons.Failed})
	if unforeseen && !slices.ContainsFunc(sel.pairs(), func(p *Pair) bool { return p.Caps.Adapter }) {
		e.Worker().Log.Warn("both hosts have RDMA ports, but no packet passes between them; going on without RDMA",
			zap.String("peer", e.PeerName()), zap.String("tried", devices), zap.Stringer("using", sel.first.Iface))
	} else {
		e.Worker().Log.Info("a better path does not answer", zap.String("peer", e.PeerName()), zap.String("tried", devices))
	}
}
