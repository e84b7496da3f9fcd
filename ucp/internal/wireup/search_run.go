package wireup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// searchRun carries a [search] out on the worker's clock, and remembers what it has learnt.
type searchRun struct {
	*Attempt
	search  *search
	history *History
	method  probeMethod
	timer   ucs.Timer
	stopped bool
}

// probeMethod is how a kind of peer is made to answer: a [prober] or a [CProber].
type probeMethod interface {
	// open starts the probe of a pair.
	open(*Pair) error
	// poll comes before each tick of the search.
	poll()
	// finish follows a search that has found a path.
	finish(*selection)
}

// newSearchRun gives an attempt its plan.
func newSearchRun(a *Attempt, ifaces []*core.Iface, peer *wire.WorkerAddress, history *History, method probeMethod) searchRun {
	w := a.Endpoint.Worker()
	now := w.Clock.Now()
	a.adopt(newPlan(ifaces, peer, func(id linkID) record { return history.recordOf(id, now) }))
	return searchRun{Attempt: a, search: newSearch(a.Plan, w.Settings.Rails), history: history, method: method}
}

func (r *searchRun) start() {
	r.advance()
	if r.Endpoint.Err() == nil && !r.stopped {
		r.wind()
	}
}

// tickOf is so short that the longest wait fits in the peer timeout.
func tickOf(w *core.Worker) time.Duration {
	return min(searchTick, w.Settings.PeerTimeout/(maxPatience+patience))
}

func (r *searchRun) wind() {
	w := r.Endpoint.Worker()
	period := tickOf(w)
	if r.timer == nil {
		r.timer = w.Clock.AfterFunc(period, r.tick)
	} else {
		r.timer.Reset(period)
	}
}

func (r *searchRun) stop() {
	r.stopped = true
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *searchRun) tick() {
	w := r.Endpoint.Worker()
	w.Lock()
	defer w.Unlock()
	if r.stopped {
		return
	}
	w.Progress()
	w.Later(func() { // behind the answers that have come
		if r.stopped || r.Endpoint.Err() != nil {
			return
		}
		r.method.poll()
		r.dial(r.search.tick())
		r.advance()
		if !r.stopped {
			r.wind()
		}
	})
}

// retry follows a long silence on all paths.
func (r *searchRun) retry() {
	r.dial(r.search.lastResort())
	r.advance()
}

// advance dials what has become needed, and ends the search if it is over.
func (r *searchRun) advance() {
	for pairs := r.search.needed(); len(pairs) > 0; pairs = r.search.needed() {
		r.dial(pairs)
	}
	switch sel, final := r.search.result(); {
	case r.Endpoint.Err() != nil:
	case final:
		r.stop()
		r.report(&sel)
		r.method.finish(&sel)
	case r.search.exhausted():
		r.FailUnreachable()
	}
}

func (r *searchRun) dial(pairs []*Pair) {
	for _, pair := range pairs {
		if r.Endpoint.Err() != nil {
			return
		}
		if err := r.method.open(pair); err != nil {
			r.noteFailed(pair, err)
		}
	}
}

func (r *searchRun) noteFailed(pair *Pair, err error) {
	if errors.Is(err, ucs.ErrTimeout) && !errors.Is(err, ucs.ErrPeerFailed) {
		err = fmt.Errorf("%w: %w", ucs.ErrPeerFailed, err) // as when our own timeout comes first
	}
	r.search.states[pair] = failed
	r.NoteFailure(pair.Iface, err)
}

// onAnswer and onFailure take the outcome of a probe, outside any transport.
func (r *searchRun) onAnswer(pair *Pair) {
	r.search.noteAnswer(pair)
	r.Endpoint.Heard()
	r.advance()
}

func (r *searchRun) onFailure(pair *Pair, err error) {
	r.noteFailed(pair, err)
	r.advance()
}

// report remembers which links have answered, and says so if the silent ones are missed.
func (r *searchRun) report(sel *selection) {
	e, s := r.Endpoint, r.search
	now := e.Worker().Clock.Now()
	var silent []string
	var unforeseen bool
	for _, pair := range s.plan.Dialable {
		switch l := pair.link; {
		case !pair.Caps.Network, pair.carried:
		case s.hasAnswered(pair):
			r.history.note(l.linkID, clean, now)
		case pair == l.dialable[0] && s.silent(l):
			found := late
			if s.quiet >= patience || s.firstLeft(l) == nil {
				found = dead
			}
			if found > l.record { // it is not renewed, so that a dead link gets the full wait now and then
				r.history.note(l.linkID, found, now)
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
		warning := "both hosts have RDMA ports, but no packet passes between them; going on without RDMA"
		if s.plan.shuns() {
			warning = "the RDMA ports that the C peer would use do not answer; going on without RDMA; " + shunnedCure
		}
		e.Worker().Log.Warn(warning, zap.String("peer", e.PeerName()), zap.String("tried", devices), zap.Stringer("using", sel.first.Iface))
	} else {
		e.Worker().Log.Info("a better path does not answer", zap.String("peer", e.PeerName()), zap.String("tried", devices))
	}
}
