package wireup

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
)

// restartWithout begins the wireup anew, without some paired lanes. It does not if nothing else
// could carry messages, and leaves those lanes the time that their transport allows.
func (h *initiator) restartWithout(lanes core.LaneSet, why error) (restarted bool) {
	e := h.Endpoint
	var silent []*Pair
	for i, pair := range h.pairs {
		if lanes.Has(i) {
			silent = append(silent, pair)
		}
	}
	excluded := h.excluded.after(h.Plan, h.pairs, silent, lanes&^h.check.awaitsLong == 0)
	if !slices.ContainsFunc(h.Plan.pairs, func(p *Pair) bool { return p.Data && !excluded.covers(p) }) {
		return false
	}
	for l := range e.OpenLanes() {
		if lanes.Has(l.Index()) {
			h.noteSilent(l, why)
		}
	}
	h.excluded = excluded
	h.restart()
	return true
}

func (h *initiator) restart() {
	e := h.Endpoint
	h.check.stop()
	sayGoodbye(e.Lanes()[0])
	for l := range e.OpenLanes() {
		e.DropLane(l)
	}
	h.joining = 0
	h.start()
}

// noteSilent warns only at a Connect. A repair reports what it has cost, and may try often.
func (h *initiator) noteSilent(l *core.Lane, why error) {
	silent := errors.Is(why, errSilentLane) // a transport's error names the path itself
	why = h.check.explain(l, why)
	if h.repairer == nil {
		h.worker.core.Log.Warn("a lane does not answer; going on without it",
			zap.String("peer", h.Endpoint.PeerName()), zap.Stringer("lane", l), zap.Error(why))
	}
	if path, ok := l.Conn().(fmt.Stringer); ok && silent {
		why = fmt.Errorf("%s: %w", path, why)
	}
	h.NoteFailure(l.Iface, why)
}

// Diagnose implements [core.Diagnoser].
func (h *initiator) Diagnose() error {
	// If the first lane is silent too, then so is the peer.
	if h.stage != awaitJoined || h.check.unanswered.Has(0) {
		return nil
	}
	for l := range h.Endpoint.OpenLanes() {
		if h.check.unanswered.Has(l.Index()) {
			return fmt.Errorf("%s: %w", l, h.check.explain(l, errSilentLane))
		}
	}
	return nil
}
