package wireup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// maxOffered is more lanes than C takes to one device on its default settings.
const maxOffered = 4

// OfferToC returns the paired lanes to offer a C peer. They share our widest
// device, so that C cannot mistake which of our keys serves a lane. There is one for
// each of C's devices, as it takes for granted that it gets all it chooses.
func (p *Plan) OfferToC() (offer []*Pair) {
	for _, pair := range slices.SortedStableFunc(slices.Values(p.pairs), wider) {
		if pair.Caps.Paired && pair.Data && len(offer) < maxOffered && (offer == nil || pair.Iface == offer[0].Iface) {
			offer = append(offer, pair)
		}
	}
	return offer
}

// AnswerC finds our side of each paired lane in a C peer's request. Each Remote of
// the result has that lane's endpoint address alone.
//
// The request does not say which of our devices C has in mind, so this follows C's
// own choice: the widest first, and none twice while another is free.
func AnswerC(ifaces []*core.Iface, request *wire.Address) ([]*Pair, error) {
	plan := newPlan(ifaces, &wire.WorkerAddress{Address: *request}, noHistory)
	candidates := slices.SortedStableFunc(slices.Values(plan.pairs), wider)
	var lanes []*Pair
	for i, entry := range request.Entries {
		if len(entry.Endpoints) == 0 {
			continue
		}
		var best *Pair
		for _, pair := range candidates {
			taken := func(p *Pair) bool { return slices.ContainsFunc(lanes, p.sameLocalDevice) }
			if pair.Target == i && pair.Caps.Paired && (best == nil || taken(best) && !taken(pair)) {
				best = pair
			}
		}
		if best == nil {
			return nil, plan.Absent.Explain(errors.New("no interface leads to it"), "")
		}
		for n := range entry.Endpoints {
			lane := *best
			lane.Remote.Endpoints = entry.Endpoints[n : n+1]
			lanes = append(lanes, &lane)
		}
		if len(lanes) >= wire.MaxLanes {
			return nil, fmt.Errorf("there are more than %d", wire.MaxLanes-1)
		}
	}
	return lanes, nil
}
