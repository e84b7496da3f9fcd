package rc

import (
	"encoding/binary"

	"github.com/ucxgo/ucxgo/uct"
)

// An endpoint's address is little-endian, and starts as in UCX's rc_verbs.h:
//
//	flags:1 qpn:3
//	atomic_mr_id:1 flush_rkey_high:2                      with hasAtomicMR
//	version:1 flush_rkey:4 segment:4 receives:2 reads:1   with hasExtension
//
// C reads neither the extension nor its flag. Later versions may add fields.
const (
	hasAtomicMR    = 0x01
	noAtomicOffset = 0x02
	hasExtension   = 0x80

	extensionVersion = 1
	extensionSize    = 12

	ucxSegment = 8256 // what a C peer receives unless its user changed that
	minSegment = uct.MinMessage + 16
	maxSegment = 1 << 20
)

// address is an endpoint as its peer knows it.
type address struct {
	qp uint32
	// flushKey can read a word at address 0, unless it is adapter.NoKey.
	flushKey     uint32
	segment      uint32 // size of a receive buffer
	receives     uint16 // how many there are, or 0 if unknown
	atomicOffset uint16 // goes with a C peer's atomic key
	reads        uint8  // how many it serves at once
}

func (a address) encode() []byte {
	return a.appendExtension(binary.LittleEndian.AppendUint32(nil, a.qp<<8|hasExtension))
}

func (a address) appendExtension(b []byte) []byte {
	b = binary.LittleEndian.AppendUint32(append(b, extensionVersion), a.flushKey)
	b = binary.LittleEndian.AppendUint32(b, a.segment)
	return append(binary.LittleEndian.AppendUint16(b, a.receives), a.reads)
}

func parseAddress(whole []byte) (address, error) {
	damaged := func() (address, error) { return address{}, errDamagedAddress(whole) }
	if len(whole) < 4 {
		return damaged()
	}
	a := addressOfC(binary.LittleEndian.Uint32(whole) >> 8)
	flags, b := whole[0], whole[4:]
	if flags&hasAtomicMR != 0 {
		if len(b) < 3 {
			return damaged()
		}
		a.flushKey = flushKeyOfC(b[0], b[1:])
		if flags&noAtomicOffset == 0 {
			a.atomicOffset = 8 * uint16(b[0])
		}
		b = b[3:]
	}
	if flags&hasExtension != 0 {
		if len(b) < extensionSize || b[0] < extensionVersion {
			return damaged()
		}
		a.flushKey, a.segment = binary.LittleEndian.Uint32(b[1:]), binary.LittleEndian.Uint32(b[5:])
		a.receives, a.reads = binary.LittleEndian.Uint16(b[9:]), b[11]
	}
	if a.segment < minSegment || a.reads == 0 {
		return damaged()
	}
	return a, nil
}
