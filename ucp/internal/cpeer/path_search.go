package cpeer

import (
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/uct"
)

// pathSearch is the part of a [pairing] that comes before our Request. Its probes are channels.
type pathSearch struct {
	pairing *pairing
	prober  *wireup.CProber
	probes  map[*channel]*wireup.Pair

	// The paired lanes are opened ahead for the likeliest path, so that a put which comes
	// meanwhile waits for them, and is not refused.
	offer []*wireup.Pair
	lanes []wire.LaneAddress
}

func (p *pairing) startSearch(peer *wire.WorkerAddress) {
	pairingStages.Move(&p.stage, searching)
	s := &pathSearch{pairing: p, probes: map[*channel]*wireup.Pair{}}
	p.errorMode, p.search = p.worker.errorMode, s
	s.prober = wireup.NewCProber(&p.Attempt, p.worker.core.Ifaces, peer, p.worker.history, s)
	s.prober.Start()
	if p.alive() && p.stage == searching {
		s.openLanes(s.prober.Expected().Offer)
	}
	p.Endpoint.PostPending()
}

// probedBy returns nil unless c is a probe whose outcome still matters.
func (p *pairing) probedBy(c *channel) *wireup.Pair {
	if p.search == nil || !p.alive() {
		return nil
	}
	return p.search.probes[c]
}

// Dial implements [wireup.CClient].
func (s *pathSearch) Dial(pair *wireup.Pair) (uct.Endpoint, error) {
	p := s.pairing
	c, err := p.worker.dial(pair)
	if err != nil {
		return nil, err
	}
	s.probes[c] = pair
	c.join(p)
	if c.source == nil {
		c.source = p
	}
	if p.outlet.channel == nil { // so that the lane has an interface, and errors name a path
		p.outlet.use(c)
	}
	return c.conn, nil
}

// Found implements [wireup.CClient].
func (s *pathSearch) Found(path *wireup.CPath) {
	p := s.pairing
	p.endSearch(path.Carrier)
	s.openLanes(path.Offer)
	if p.alive() {
		p.request(path, s.lanes)
	}
}

// endSearch sends on the probe of carrier, which may be nil, and lets go of those that C cannot use.
func (p *pairing) endSearch(carrier *wireup.Pair) {
	s := p.search
	if s == nil {
		return
	}
	p.search = nil
	s.prober.Stop()
	for c, pair := range s.probes {
		switch {
		case pair == carrier:
			p.sendOn(c)
		case !c.shared():
			c.discard()
			c.leave(p)
			p.channels = slices.DeleteFunc(p.channels, func(other *channel) bool { return other == c })
		}
	}
}

// openLanes replaces the paired lanes, unless they are those of offer.
func (s *pathSearch) openLanes(offer []*wireup.Pair) {
	if slices.Equal(offer, s.offer) {
		return
	}
	e := s.pairing.Endpoint
	e.KeepOnly(e.Messages())
	s.offer, s.lanes = offer, s.pairing.offerLanes(offer)
	e.LanesChanged()
}
