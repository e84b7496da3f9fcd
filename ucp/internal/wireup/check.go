package wireup

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

var (
	errSilentLane  = errors.New("no packet of it passes, though others do")
	errLongPackets = errors.New("a short packet has passed and a long one has not; raise the switches' MTU, or lower UCX_IB_PATH_MTU")
)

// laneCheck waits until each paired lane of a wireup has answered a short Probe and a long one. A
// fabric that carries UD's packets may still drop RC's, as by their service level, and a switch
// may have a smaller MTU than the ports.
//
// A tick counts against a lane only if the first lane has answered a Probe since the last, so
// that a slow or stopped peer loses none.
type laneCheck struct {
	endpoint *core.Endpoint
	// unanswered has the lanes with a Probe under way.
	unanswered core.LaneSet
	// awaitsShort and awaitsLong divide the paired ones by the answer that is due next.
	awaitsShort, awaitsLong core.LaneSet
	rounds                  int
	timer                   ucs.Timer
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

// longProbe fills a packet of the largest MTU. A Probe's padding is ignored.
var longProbe = [4096]byte{byte(wire.Probe)}

func (c *laneCheck) probePaired(l *core.Lane) {
	c.probe(l)
	c.awaitsShort |= l.Set()
	l.Queue(wire.IDControl, longProbe[:min(len(longProbe), l.MaxMessage())])
}

// answer takes an Alive, and reports whether it was awaited.
func (c *laneCheck) answer(l *core.Lane) (awaited bool) {
	if !c.awaitsShort.Has(l.Index()) {
		return c.settle(l)
	}
	c.awaitsShort &^= l.Set()
	c.awaitsLong |= l.Set()
	return true
}

func (c *laneCheck) settle(l *core.Lane) (awaited bool) {
	awaited = c.unanswered.Has(l.Index())
	c.unanswered &^= l.Set()
	c.awaitsLong &^= l.Set()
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

// explain adds what the check has learnt of a lane to why it is given up.
func (c *laneCheck) explain(l *core.Lane, why error) error {
	switch {
	case !c.awaitsLong.Has(l.Index()):
		return why
	case errors.Is(why, errSilentLane):
		return errLongPackets
	}
	return fmt.Errorf("%w (%w)", errLongPackets, why)
}
