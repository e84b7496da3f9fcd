package ibmock

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	segmentBytes = 16
	blockBytes   = 64
	vectorBytes  = 48
	maxSegments  = 63
	maxWQEBytes  = 1024

	inlineBit = 1 << 31 // in a segment's length
	endOfList = 0x100   // as a receive's key

	opcodeNOP = 0x00

	// The flags of a control segment.
	wantsCompletion = 0x08
	knownFlags      = wantsCompletion | 0x02 /* solicited */ | 0xe0 /* fences */
)

var opcodes = map[byte]verbs.Opcode{
	0x08: verbs.OpWrite, 0x0a: verbs.OpSend, 0x10: verbs.OpRead, 0x11: verbs.OpCompareSwap, 0x12: verbs.OpFetchAdd,
}

// control is the start of a send entry, which is also its doorbell.
type control [8]byte

func (c control) modifier() byte { return c[0] }
func (c control) index() uint16  { return uint16(c[1])<<8 | uint16(c[2]) }
func (c control) opcode() byte   { return c[3] }
func (c control) qp() uint32     { return uint32(c[4])<<16 | uint32(c[5])<<8 | uint32(c[6]) }
func (c control) segments() int  { return int(c[7]) }

// blocks is in range even for a size that check refuses.
func (c control) blocks() uint16 { return uint16(min(max(c.segments(), 1), maxSegments)+3) / 4 }

func (c control) check(index uint16, qp uint32) error {
	switch {
	case c.index() != index:
		return fmt.Errorf("its index is %d", c.index())
	case c.qp() != qp:
		return fmt.Errorf("it names QP %#x", c.qp())
	case c.segments() == 0 || c.segments() > maxSegments:
		return fmt.Errorf("its size is %d segments", c.segments())
	}
	return nil
}

func dataSegment(b []byte) span {
	return span{length: int(be.Uint32(b)), key: be.Uint32(b[4:]), address: be.Uint64(b[8:])}
}

// decode fills w from a whole entry, whose bytes it may keep.
func (q *ringQP) decode(w *work, entry []byte) error {
	c, rest := control(entry), entry[segmentBytes:]
	op, known := opcodes[c.opcode()]
	datagram, header := q.engine.kind == verbs.UD, 0
	switch flags := be.Uint32(entry[8:]); {
	case c.modifier() != 0:
		return fmt.Errorf("its opcode modifier is %#x", c.modifier())
	case flags&^knownFlags != 0:
		return fmt.Errorf("bytes 8 to 11 are %#08x, which has unknown flags", flags)
	case c.opcode() == opcodeNOP:
		w.nop = true
		return nil
	case !known, datagram && op != verbs.OpSend, isAtomic(op) && !enabled(q.device.adapter.desc.Atomics):
		return fmt.Errorf("this QP cannot do opcode %#02x", c.opcode())
	case datagram:
		header = vectorBytes
	case isAtomic(op):
		header = 2 * segmentBytes
	case op != verbs.OpSend:
		header = segmentBytes
	}
	if w.op = op; len(rest) < header {
		return fmt.Errorf("%d segments are too few for opcode %#02x", c.segments(), c.opcode())
	}
	if op != verbs.OpSend {
		w.remote.address, w.remote.key = be.Uint64(rest), be.Uint32(rest[8:])
	}
	if isAtomic(op) {
		w.operand, w.compare = be.Uint64(rest[16:]), be.Uint64(rest[24:])
	}
	if datagram {
		if err := q.decodeVector(w, rest); err != nil {
			return err
		}
	}
	return decodeData(w, rest[header:])
}

// decodeData takes two pointers, or inline data and one.
func decodeData(w *work, rest []byte) error {
	for n := 0; len(rest) > 0; n++ {
		s, size := dataSegment(rest), segmentBytes
		inline := s.length >= inlineBit
		s.length &^= inlineBit
		switch {
		case n == len(w.local):
			return errors.New("it has more than two data segments")
		case !inline && s.length == 0:
			return errors.New("a data segment's length is 0, which means 2 GiB; leave it out")
		case !inline:
			w.local[n] = s
		case n > 0 || fetches(w.op):
			return errors.New("inline data must come first, in a send or a write")
		case 4+s.length > len(rest):
			return fmt.Errorf("%d inline bytes run past its end", s.length)
		default:
			w.inline, size = rest[4:][:s.length], roundUp(4+s.length, segmentBytes)
		}
		w.remote.length += s.length
		rest = rest[size:]
	}
	return nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
