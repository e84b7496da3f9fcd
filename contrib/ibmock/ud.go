package ibmock

import (
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// heldDatagram waits for the QP's next one to overtake it, or for holdTime.
type heldDatagram struct {
	waiting bool
	until   time.Time
	path    path
	frame   frame
}

const holdTime = time.Millisecond

func (q *queuePair) sendDatagram(w *work) {
	local, ok := q.localBuffers(w)
	switch {
	case !ok:
		q.failSend(verbs.LocalProtectionError)
		return
	case w.path == nil || w.path.port != q.port:
		q.failSend(verbs.LocalOperationError)
		return
	case w.remote.length > q.port.attr.MTU.Bytes():
		q.failSend(verbs.LocalLengthError)
		return
	}
	f := q.fabric
	fr := frame{path: w.path, destQP: w.destQP, qkey: w.qkey, op: verbs.OpSend, payload: f.scratch[:w.remote.length]}
	if !local.gather(fr.payload, 0) {
		q.failSend(verbs.LocalProtectionError)
		return
	}
	if fr.qkey>>31 != 0 { // a controlled qkey stands for the QP's own
		fr.qkey = q.attr.QKey
	}
	if q.sendsToItself(w) {
		q.deliver(&fr)
	} else if held := &q.held; !held.waiting && q.chance(f.faults.Reorder) {
		fr.payload = append(held.frame.payload[:0], fr.payload...)
		*held = heldDatagram{waiting: true, until: time.Now().Add(holdTime), path: *w.path, frame: fr}
		held.frame.path = &held.path
	} else {
		q.deliver(&fr)
		if q.chance(f.faults.Duplicate) {
			q.deliver(&fr)
		}
		q.releaseHeld()
	}
	if q.attr.State == verbs.StateRTS { // it may have sent to itself, and broken
		q.queues.finishSend(verbs.Success)
	}
}

func (q *queuePair) releaseHeld() {
	if q.held.waiting {
		q.held.waiting = false
		q.deliver(&q.held.frame)
	}
}

func (q *queuePair) releaseHeldIfDue() {
	if q.held.waiting && time.Now().Before(q.held.until) {
		q.fabric.stall(q, q.held.until)
	} else {
		q.releaseHeld()
	}
}

func (q *queuePair) deliver(fr *frame) {
	peer, _ := q.transmit(fr)
	if peer == nil || !peer.startReceive() {
		return
	}
	space, status := peer.receiveSpace(verbs.GRHSize + len(fr.payload))
	ok := status == verbs.Success && peer.place(space[verbs.GRHSize:], fr.payload, false)
	if ok && fr.path.Global {
		header := writeGRH(&q.fabric.header, fr.path, len(fr.payload))
		ok = peer.place(space[verbs.GRHSize-len(header):], header, false)
	}
	if !ok {
		peer.enterError()
		return
	}
	peer.arrival = fr.path
	peer.finishReceive(verbs.Completion{
		Length: uint32(len(space)), SourceQP: q.number &^ peer.device.adapter.traits.lostSourceQP,
		SourceLID: fr.path.sourceLID(peer.port), HasGRH: fr.path.Global,
	})
}

// writeGRH writes and returns the network header: a GRH, which has IPv6's layout,
// or an IPv4 header in the last 20 bytes alone.
func writeGRH(h *[verbs.GRHSize]byte, p *path, payload int) []byte {
	const (
		transportBytes = 12 + 8 + 4 // BTH, DETH and ICRC
		udpBytes       = 8
		ipv4Bytes      = 20
		protocolBTH    = 0x1b
		protocolUDP    = 17
	)
	source := p.source.gid
	length, protocol := uint16(transportBytes+(payload+3)&^3), byte(protocolBTH)
	if p.source.kind == verbs.RoCEv2 {
		length, protocol = length+udpBytes, protocolUDP
	}
	if protocol == protocolBTH || !source.Addr().Is4() {
		be.PutUint32(h[:], 6<<28|uint32(p.TrafficClass)<<20|p.FlowLabel)
		be.PutUint16(h[4:], length)
		h[6], h[7] = protocol, p.HopLimit
		copy(h[8:], source[:])
		copy(h[24:], p.GID[:])
		return h[:]
	}
	ip := (*[ipv4Bytes]byte)(h[verbs.GRHSize-ipv4Bytes:])
	*ip = [ipv4Bytes]byte{0: 0x45, 1: p.TrafficClass, 6: 0x40 /* don't fragment */, 8: p.HopLimit, 9: protocol}
	be.PutUint16(ip[2:], length+ipv4Bytes)
	copy(ip[12:], source[12:])
	copy(ip[16:], p.GID[12:])
	var sum uint32
	for i := 0; i < ipv4Bytes; i += 2 {
		sum += uint32(be.Uint16(ip[i:]))
	}
	sum = sum&0xffff + sum>>16
	be.PutUint16(ip[10:], ^uint16(sum+sum>>16))
	return ip[:]
}
