package wireup

import (
	"slices"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/probing"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// CProber probes the paths to a C worker. It only dials them: C's transports answer that by
// themselves, and make no ucp endpoint.
//
// C keeps something for each dial that reaches it, so no more are made than may be of use.
type CProber struct {
	searchRun
	client CClient
	conns  map[*Pair]uct.Endpoint
	// reached has the tcp pairs whose request the peer's kernel has taken. C answers those only
	// when its program calls ucp_worker_progress.
	reached []*Pair
}

// CClient is the handshake that a [CProber] works for.
type CClient interface {
	// Dial returns a connection. What becomes of one that is still dialing is for
	// [CProber.Answered] or [CProber.Failed].
	Dial(*Pair) (uct.Endpoint, error)
	// Found ends the probing.
	Found(*CPath)
}

// NewCProber gives an attempt its plan.
func NewCProber(a *Attempt, ifaces []*core.Iface, peer *wire.WorkerAddress, history *History, client CClient) *CProber {
	p := &CProber{client: client, conns: map[*Pair]uct.Endpoint{}}
	p.searchRun = newSearchRun(a, ifaces, peer, history, p)
	a.Plan.foreseeC()
	p.search.rails, p.search.spare = 1, p.isSpare
	return p
}

// BePatient gives a better path the most time. It is for a client whose worse path has answered
// beforehand, and so says nothing of how slow the peer is now.
func (p *CProber) BePatient() { p.search.patience = maxPatience }

// Start dials the likeliest paths. It may end the probing, or the endpoint.
func (p *CProber) Start() { p.start() }

// Stop ends the probing with no result.
func (p *CProber) Stop() { p.stop() }

// Answered takes the answer to a dial, outside any transport.
func (p *CProber) Answered(pair *Pair) { p.onAnswer(pair) }

// Failed takes the end of a connection, outside any transport.
func (p *CProber) Failed(pair *Pair, err error) {
	p.reached = slices.DeleteFunc(p.reached, func(other *Pair) bool { return other == pair })
	p.onFailure(pair, err)
}

// Retry follows a long silence on all paths. Whatever has taken a request may not be the
// peer, so one of the spare paths is dialed too.
func (p *CProber) Retry() {
	if next := firstOf(p.Plan.Dialable, func(pair *Pair) bool { return p.search.states[pair] == untried }); next != nil {
		p.dial(p.search.take([]*Pair{next}))
	}
	p.retry()
}

// Expected returns the path if all work that have not failed. The probing has not ended.
func (p *CProber) Expected() *CPath { return p.Plan.pathToC(new(p.search.possible())) }

func (p *CProber) open(pair *Pair) error {
	conn, err := p.client.Dial(pair)
	if err != nil {
		return err
	}
	p.conns[pair] = conn
	if !probing.Pending(conn) {
		p.search.noteAnswer(pair)
	}
	return nil
}

// poll finds the pairs that have been reached. They count as answered once C has answered on
// another, which it does over UD even while its program is busy.
func (p *CProber) poll() {
	for _, pair := range p.Plan.Dialable {
		meter, ok := p.conns[pair].(uct.Metered)
		if ok && p.search.states[pair] == dialed && !slices.Contains(p.reached, pair) && meter.Meter().Delivered > 0 {
			p.reached = append(p.reached, pair)
		}
	}
	if firstOf(p.Plan.Dialable, p.search.hasAnswered) != nil {
		for _, pair := range p.reached {
			p.search.noteAnswer(pair)
		}
	}
}

// isSpare holds back the pairs that can be no better than one that works. Shunned ones are
// only for the case that nothing else does, as we may have mistaken C's choice.
func (p *CProber) isSpare(pair *Pair) bool {
	if pair.Caps.Adapter && !pair.link.shunned {
		return false
	}
	return len(p.reached) > 0 || slices.ContainsFunc(p.Plan.Dialable, func(other *Pair) bool {
		return p.search.hasAnswered(other) && (pair.Caps.Adapter || !other.Caps.Adapter)
	})
}

func (p *CProber) finish(sel *selection) {
	if e := p.Endpoint; sel.messages == nil && sel.first.Caps.Adapter && p.Plan.shuns() {
		e.Worker().Log.Warn("the RDMA ports that the C peer would use do not answer, so its reply may not come; "+shunnedCure,
			zap.String("peer", e.PeerName()))
	}
	p.client.Found(p.Plan.pathToC(sel))
}
