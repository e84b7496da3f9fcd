package ibmock

import "github.com/ucxgo/ucxgo/uct/ib/verbs"

// Packet is what a tap sees.
type Packet struct {
	From, To *Host // To is nil if no port has the address
	Type     verbs.QPType
	Op       verbs.Opcode
	// Reply marks RC's answer to a request of Op: an acknowledgement, or data.
	Reply                  bool
	SourceQP, DestQP       uint32
	SourceLID, DestLID     uint16 // on InfiniBand
	SL                     uint8
	PKey                   uint16
	VLAN                   int       // 0 if untagged
	Priority               uint8     // in the VLAN tag, so 0 without one
	SourceGID, DestGID     verbs.GID // zero without a GRH, like the next three
	GIDType                verbs.GIDType
	TrafficClass, HopLimit uint8
	// Payload is valid during the call only, and must not be changed.
	Payload []byte
	// Dropped says why the packet does not arrive, and is empty if it does. Its
	// wording may change.
	Dropped string
}

// Stats counts what a tap would have seen since the fabric started.
type Stats struct {
	Packets uint64 // replies, resends and dropped ones included
	Dropped uint64 // for any reason
}

// Stats shows the loss that a reliable transport hides.
func (f *Fabric) Stats() Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts
}

// Why packets are dropped. RC treats these two differently from the rest.
const (
	droppedByChance = "loss"
	droppedEarly    = "the QP is not ready to receive"
)

// frame is a packet on its way.
type frame struct {
	path         *path
	destQP, qkey uint32
	op           verbs.Opcode
	reply        bool
	payload      []byte
}

func (q *queuePair) chance(p float64) bool {
	return p > 0 && float64(q.random.Uint64()>>11)/(1<<53) < p
}

func (q *queuePair) pkey() uint16 { return uint16(q.port.pkeys[q.attr.PKeyIndex]) }

// loopsBack reports whether a QP sends to itself. Such a packet stays within the adapter,
// where no fault of the fabric hits it and no tap sees it.
func (q *queuePair) loopsBack(destQP uint32, to *port) bool {
	return destQP == q.number && to == q.port
}

func (q *queuePair) sendsToItself(w *work) bool {
	if q.kind == verbs.UD {
		return w.destQP == q.number && w.path != nil && w.path.destination() == q.port
	}
	return q.loopsBack(q.attr.DestQP, q.path.destination())
}

// transmit returns the QP that a frame reaches, or why none.
func (q *queuePair) transmit(fr *frame) (*queuePair, string) {
	f, to := q.fabric, fr.path.destination()
	var peer *queuePair
	dropped := fr.obstacle(to)
	if dropped == "" {
		peer = to.adapter.qps[fr.destQP]
		dropped = q.refusal(fr, to, peer)
	}
	switch {
	case q.loopsBack(fr.destQP, to):
		if dropped != "" {
			peer = nil
		}
		return peer, dropped
	case dropped != "":
	case f.faults.Loss >= 1:
		dropped = "total loss"
	case q.chance(f.faults.Loss):
		dropped = droppedByChance
	case f.drop != nil && f.drop(q.describe(fr, to, "")):
		dropped = "filter"
	}
	if f.tap != nil {
		f.tap(q.describe(fr, to, dropped))
	}
	f.counts.Packets++
	if dropped != "" {
		f.counts.Dropped++
		return nil, dropped
	}
	return peer, ""
}

// obstacle is what stops a frame between two ports.
func (fr *frame) obstacle(to *port) string {
	p := fr.path
	switch {
	case !p.port.up():
		return "the source port is down"
	case p.source != nil && p.source.gone:
		return "the source GID is gone"
	case to == nil:
		return "no port has the address"
	case !to.up():
		return "the destination port is down"
	case (p.port.blocked|to.blocked)>>p.SL&1 != 0:
		return "the SL is blocked"
	case len(fr.payload) > min(p.port.attr.MTU, to.attr.MTU).Bytes():
		return "above a port's MTU"
	}
	return ""
}

// refusal is why the QP at the far end ignores a frame.
func (q *queuePair) refusal(fr *frame, to *port, peer *queuePair) string {
	const fullMember = 0x8000
	switch {
	case peer == nil || peer.kind != q.kind || peer.attr.State == verbs.StateError:
		return "no such QP"
	case peer.attr.State < verbs.StateRTR:
		return droppedEarly
	case peer.port != to:
		return "the QP is on another port"
	case (q.pkey()^peer.pkey())&^fullMember != 0 || (q.pkey()|peer.pkey())&fullMember == 0 || q.pkey()&^fullMember == 0:
		return "wrong pkey"
	case q.kind == verbs.UD && fr.qkey != peer.attr.QKey:
		return "wrong qkey"
	case q.kind == verbs.UD:
	case peer.attr.DestQP != q.number || peer.path.destination() != q.port:
		return "the QP is connected to another"
	case !fr.reply && peer.attr.RecvPSN != q.attr.SendPSN && !q.repeats(peer):
		return "wrong PSN"
	}
	return ""
}

func (q *queuePair) describe(fr *frame, to *port, dropped string) Packet {
	p := fr.path
	packet := Packet{
		From: p.port.adapter.host, Type: q.kind, Op: fr.op, Reply: fr.reply, SourceQP: q.number, DestQP: fr.destQP,
		SL: p.SL, PKey: q.pkey(), Payload: fr.payload, Dropped: dropped,
	}
	if to != nil {
		packet.To = to.adapter.host
	}
	if p.port.attr.LinkLayer == verbs.InfiniBand {
		packet.SourceLID, packet.DestLID = p.port.attr.LID, p.LID
	}
	if e := p.source; e != nil {
		packet.SourceGID, packet.DestGID, packet.GIDType = e.gid, p.GID, e.kind
		packet.TrafficClass, packet.HopLimit = p.TrafficClass, p.HopLimit
		if packet.VLAN = e.vlan; e.vlan != 0 {
			packet.Priority = p.SL & 7
		}
	}
	return packet
}
