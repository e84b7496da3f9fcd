package wireup

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// laneCheck waits until each paired lane of a wireup has answered a Probe. A fabric that carries
// UD's packets may still drop RC's, as by their service level.
//
// A tick counts against a lane only if the first lane has answered a Probe since the last, so
// that a slow or stopped peer loses none.
type laneCheck struct {
	endpoint *core.Endpoint
	// unanswered has the lanes with a Probe under way, of which each has one at most.
	unanswered core.LaneSet
	rounds     int
	timer      ucs.Timer
	// onSilence is called once, if lanes stay silent. Their answers may still come afterwards.
	onSilence func(core.LaneSet)
}

func (c *laneCheck) probe(l *core.Lane) {
	c.unanswered |= l.Set()
	l.QueueControl(wire.Control{Kind: wire.Probe})
	if w := c.endpoint.Worker(); c.timer == nil {
		c.timer = w.Clock.AfterFunc(tickOf(w), c.tick)
	}
}

// settle notes that l has answered or is closed, and reports whether it was awaited.
func (c *laneCheck) settle(l *core.Lane) (awaited bool) {
	awaited = c.unanswered.Has(l.Index())
	c.unanswered &^= l.Set()
	if c.unanswered == 0 {
		c.stop()
	}
	return awaited
}

func (c *laneCheck) stop() {
	c.unanswered = 0
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *laneCheck) tick() {
	e, w := c.endpoint, c.endpoint.Worker()
	w.Lock()
	defer w.Unlock()
	if c.unanswered == 0 {
		return
	}
	w.Progress()
	w.Later(func() { // behind the answers that have come
		switch {
		case c.unanswered == 0 || e.Err() != nil:
			return
		case c.unanswered.Has(0):
		case c.rounds == patience:
			c.onSilence(c.unanswered)
			return
		default:
			c.rounds++
			c.probe(e.Lanes()[0])
		}
		c.timer.Reset(tickOf(w))
	})
}
