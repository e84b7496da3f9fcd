package ud

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// The formats are those of ud_def.h and ud_iface.h in UCX, as a little-endian
// machine lays them out.
const (
	qkey = 0x1ee7a330

	headerSize  = 8
	controlSize = 40
	qpnSize     = 3

	// noEndpoint is the destination of a connection request, and masks an id.
	noEndpoint = 1<<24 - 1
)

// The bits of a header's first word, above the destination.
const (
	flagMessage    = 1 << 24
	flagAckRequest = 1 << 25
	messageIDShift = 27

	// Without flagMessage:
	flagNack    = 1 << 27
	flagPut     = 1 << 28 // an unchecked write to an address, which we never serve
	flagControl = 1 << 29
)

// keepaliveSize is the body of a put that has an address and no bytes. That is C UCX's keepalive.
const keepaliveSize = 8

// psn numbers the packets of one direction from 1, and wraps.
type psn uint16

// since is how far p is ahead of q. It is negative if p is behind.
func (p psn) since(q psn) int { return int(int16(p - q)) }

// header opens every packet. Alone, it is an ack.
type header struct {
	word uint32
	psn  psn // of an ack, the next one that will be sent
	ack  psn // the last one received in order
}

func parseHeader(b []byte) header {
	all := binary.LittleEndian.Uint64(b)
	return header{word: uint32(all), psn: psn(all >> 32), ack: psn(all >> 48)}
}

func (h header) put(b []byte) {
	binary.LittleEndian.PutUint64(b, uint64(h.word)|uint64(h.psn)<<32|uint64(h.ack)<<48)
}

func (h header) destination() uint32  { return h.word & noEndpoint }
func (h header) has(flag uint32) bool { return h.word&flag != 0 }

// is reports whether the header has a flag that only non-messages have.
func (h header) is(flag uint32) bool { return h.word&(flag|flagMessage) == flag }

// numbered reports whether the packet takes up its PSN, as an ack does not.
func (h header) numbered() bool { return h.has(flagMessage) || h.is(flagPut) }

// The kinds of control packet.
const (
	kindRequest = 1
	kindReply   = 2
)

// control is the body of a connection request or reply. UCX's struct is packed
// but the one inside it is not, hence the gaps. Bytes 20 to 39 may hold a host
// name and pid, for logs; we leave them zero.
type control struct {
	kind     uint8
	endpoint uint32 // the sender's id

	// Of a request.
	qpn    uint32
	serial uint32 // conn_sn
	path   uint8
	device []byte
}

func parseControl(b []byte) (c control, ok bool) {
	if len(b) < controlSize {
		return c, false
	}
	switch c.kind = b[0]; c.kind {
	case kindRequest:
		c.qpn, c.endpoint = uint24(b[4:]), uint24(b[7:])
		c.serial, c.path, c.device = binary.LittleEndian.Uint32(b[12:]), b[16], b[controlSize:]
	case kindReply:
		c.endpoint = binary.LittleEndian.Uint32(b[4:])
	default:
		return c, false
	}
	return c, c.endpoint < noEndpoint
}

func (c *control) append(to []byte) []byte {
	b := [controlSize]byte{c.kind}
	if c.kind == kindReply {
		binary.LittleEndian.PutUint32(b[4:], c.endpoint)
	} else {
		putUint24(b[4:], c.qpn)
		putUint24(b[7:], c.endpoint)
		binary.LittleEndian.PutUint32(b[12:], c.serial)
		b[16] = c.path
	}
	return append(append(to, b[:]...), c.device...)
}

func uint24(b []byte) uint32 { return uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 }

func putUint24(b []byte, v uint32) { b[0], b[1], b[2] = byte(v), byte(v>>8), byte(v>>16) }

// grh is what the device puts before a datagram: a GRH, an IPv6 header, or 20
// undefined bytes and an IPv4 header.
type grh [verbs.GRHSize]byte

// reset must precede each receive, or an old IPv6 header could pass for a new one.
func (g *grh) reset() { g[0] = 0 }

func (g *grh) gids() (source, destination verbs.GID) {
	if g[0]>>4 == 6 {
		return verbs.GID(g[8:24]), verbs.GID(g[24:40])
	}
	return verbs.GID{10: 0xff, 0xff, g[32], g[33], g[34], g[35]}, verbs.GID{10: 0xff, 0xff, g[36], g[37], g[38], g[39]}
}
