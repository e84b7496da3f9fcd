package wireup

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// prober probes the paths to a ucxgo worker. It sends a Hello on each pair that is to be tried,
// and takes the Challenge as its answer.
type prober struct {
	searchRun
	hello  wire.Control
	probes []*probe
	// found is called at the end. The endpoint then has only the lane of sel.first.
	found func(sel *selection, challenge wire.Nonce)
}

// probe is an open connection.
type probe struct {
	lane      *core.Lane
	pair      *Pair
	challenge wire.Nonce
}

func (p *prober) open(pair *Pair) error {
	l := NewLane(p.Endpoint, pair)
	if err := dial(l, pair); err != nil {
		p.Endpoint.DropLane(l)
		return err
	}
	p.Endpoint.AddLane(l)
	p.probes = append(p.probes, &probe{lane: l, pair: pair})
	l.QueueControl(p.hello)
	return nil
}

func (*prober) poll() {}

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
		p.onLaneFailed(l, errMisled)
	default:
		pr.challenge = m.Nonce
		p.onAnswer(pr.pair)
	}
	return true
}

func (p *prober) onLaneFailed(l *core.Lane, err error) {
	i := p.indexOf(l)
	pair := p.probes[i].pair
	p.probes = slices.Delete(p.probes, i, i+1)
	p.Endpoint.DropLane(l)
	p.onFailure(pair, err)
}

func (p *prober) finish(sel *selection) {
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
