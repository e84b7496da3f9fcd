package wireup

import (
	"cmp"
	"maps"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
)

// reach is what a repair compares of the lanes that an endpoint has, and those that it could have.
type reach struct {
	// transfers has the bandwidth of each way for puts, gets and atomics.
	transfers map[way]float32
	messages  way
	grade     grade
}

// way is one of our devices, and one of the peer's memory domains.
type way struct {
	device string
	domain uint8
}

// grade orders reaches, by its fields in turn.
type grade struct {
	transfers float64
	adapter   int // 1 if one carries the messages
	messages  float32
}

func (g grade) below(h grade) bool {
	return cmp.Or(cmp.Compare(g.transfers, h.transfers), cmp.Compare(g.adapter, h.adapter), cmp.Compare(g.messages, h.messages)) < 0
}

func (r *reach) add(iface *core.Iface, domain uint8, remoteBandwidth float32, messages bool) {
	caps, w := &iface.Caps, way{iface.Device, domain}
	if _, known := r.transfers[w]; caps.Breakable && caps.HasRMA() && !known {
		r.transfers[w] = min(float32(caps.RMA.Bandwidth), remoteBandwidth)
		r.grade.transfers += float64(r.transfers[w])
	}
	if messages {
		r.messages, r.grade.messages = w, min(float32(caps.Message.Bandwidth), remoteBandwidth)
		if caps.Adapter {
			r.grade.adapter = 1
		}
	}
}

func (r *reach) sameWays(s *reach) bool {
	return r.messages == s.messages && maps.Equal(r.transfers, s.transfers)
}

func reachOf(e *core.Endpoint) *reach {
	r := &reach{transfers: map[way]float32{}}
	for l := range e.OpenLanes() {
		r.add(l.Iface, l.RemoteDomain, float32(l.RemoteBandwidth), l == e.Messages())
	}
	return r
}

func (s *selection) reach() *reach {
	r := &reach{transfers: map[way]float32{}}
	for _, p := range s.pairs() {
		r.add(p.Iface, p.Remote.Domain, p.Remote.Bandwidth, p == s.messages)
	}
	return r
}
