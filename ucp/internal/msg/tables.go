package msg

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// sendTables holds an endpoint's choice of protocol for each kind and size of message.
type sendTables struct {
	route proto.Route
	// byKind is indexed by where the payload lies, and by whether eager is ruled out.
	byKind [payloadKinds][2]proto.Table
}

// Where a payload lies.
const (
	inNoRegion = iota
	inRegion
	inReadableRegion
	inMappableRegion // that is readable
	payloadKinds
)

// sendTables builds the tables if the lanes have changed. The endpoint has not failed.
func (e *endpoint) sendTables() *sendTables {
	if e.tables != nil {
		return e.tables
	}
	t := &sendTables{route: e.core.Route()}
	short := e.core.Messages().MaxMessage() - wire.ActiveOverhead
	for kind := range t.byKind {
		q := proto.Send{Registered: kind >= inRegion, Exported: kind >= inReadableRegion, Mappable: kind == inMappableRegion}
		t.byKind[kind][0] = t.route.SelectSend(q)
		q.Rendezvous = true
		t.byKind[kind][1] = t.route.SelectSend(q)
		short = min(short, t.byKind[kind][0].Opens(proto.Eager))
	}
	e.tables = t
	if e.core.Established() && !e.core.Closing() {
		e.maxShort = short
	}
	return t
}

// choose returns the protocol for a payload in region, which may be nil.
func (t *sendTables) choose(region *mem.Region, size int, rendezvous bool) *proto.Choice {
	tables := &t.byKind[inNoRegion]
	switch readable := region.Lends(uct.RemoteRead); {
	case readable && region.Mappable():
		tables = &t.byKind[inMappableRegion]
	case readable:
		tables = &t.byKind[inReadableRegion]
	case region != nil:
		tables = &t.byKind[inRegion]
	}
	if rendezvous {
		return tables[1].Find(size)
	}
	return tables[0].Find(size)
}

// Explain says how a tagged message would travel, while the peer has room for it.
func Explain(ce *core.Endpoint, payload []byte) (proto.Plan, error) {
	w := ce.Worker()
	w.Lock()
	defer w.UnlockUnchanged()
	if err := ce.Usable(); err != nil {
		return proto.Plan{}, ce.Describe("send", err)
	}
	t := stateOf(ce).sendTables()
	return t.route.Plan(t.choose(w.Memory.RegionOf(payload), len(payload), false), ce.Absent().Strings()), nil
}
