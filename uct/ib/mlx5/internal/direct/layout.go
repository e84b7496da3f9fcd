package direct

import (
	"encoding/binary"
	"math/bits"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	segmentSize = 16
	blockSize   = 64
	perBlock    = blockSize / segmentSize
	vectorSize  = 48
	atomicSize  = 8
	// maxSegments is the most that a control segment can count.
	maxSegments = 63
	// maxLength keeps a length clear of inlineBit.
	maxLength = 1<<31 - 1

	inlineBit      = 1 << 31
	inlineHeader   = 4
	extendedVector = 1 << 31
	endOfList      = 0x100 // as a key
	numberMask     = 1<<24 - 1
)

// The opcodes of a work entry.
const (
	opWrite       = 0x08
	opSend        = 0x0a
	opRead        = 0x10
	opCompareSwap = 0x11
	opFetchAdd    = 0x12
)

// The flags of a control segment.
const (
	controlSolicited = 0x02
	controlSignaled  = 0x08
)

// controlFlags is that byte, by the low bits of [verbs.SendFlags].
const controlFlags = "\x00\x80\x08\x88\x02\x82\x0a\x8a"

// segment is the unit of a work entry.
type segment [segmentSize]byte

// set stores two big-endian words. With BigEndian.PutUint64, the compiler would store a word
// that is built from shifts byte by byte.
func (s *segment) set(high, low uint64) {
	words := s.words()
	words[0], words[1] = bits.ReverseBytes64(high), bits.ReverseBytes64(low)
}

// setInline starts an mlx5_wqe_inl_data_seg.
func (s *segment) setInline(length int) {
	binary.LittleEndian.PutUint32(s[:], bigEndian(uint32(length)|inlineBit))
}

// setData makes s an mlx5_wqe_data_seg.
func (s *segment) setData(local *verbs.Segment) {
	s.set(uint64(len(local.Data))<<32|uint64(local.Key), local.Address)
}

// setList fills the scatter list of a receive entry.
func setList(list []segment, local *verbs.Segment) {
	if len(local.Data) > 0 {
		list[0].setData(local)
		list = list[1:]
	}
	if len(list) > 0 {
		list[0].set(endOfList, 0)
	}
}

// record is a doorbell record.
type record [2]uint32

// bigEndian converts for a word of the device. amd64 and arm64 are little-endian.
func bigEndian(v uint32) uint32 { return bits.ReverseBytes32(v) }

// cqe is mlx5_cqe64, or mlx5_err_cqe.
type cqe [blockSize]byte

// The opcodes of a completion entry.
const (
	cqeSent         = 0
	cqeReceived     = 2 // with no immediate data
	cqeLastReceived = 4 // from 1
	cqeSendError    = 13
	cqeReceiveError = 14
	cqeInvalid      = 15
)

// The low bits of a completion entry's last byte.
const (
	ownerBit   = 0x01
	scatter32  = 0x04
	scatter64  = 0x08
	formatMask = scatter32 | scatter64 // both mean a compressed entry
)

func (e *cqe) sourceLID() uint16 { return binary.BigEndian.Uint16(e[22:]) }
func (e *cqe) sourceQP() uint32  { return binary.BigEndian.Uint32(e[24:]) & numberMask }
func (e *cqe) hasGRH() bool      { return e[24]&0x30 != 0 }
func (e *cqe) length() uint32    { return binary.BigEndian.Uint32(e[44:]) }
func (e *cqe) vendor() uint32    { return uint32(e[54]) }
func (e *cqe) sendOpcode() byte  { return e[56] }
func (e *cqe) qp() uint32        { return binary.BigEndian.Uint32(e[56:]) & numberMask }
func (e *cqe) counter() uint16   { return binary.BigEndian.Uint16(e[60:]) }
func (e *cqe) opcode() byte      { return e[63] >> 4 }
func (e *cqe) format() byte      { return e[63] & formatMask }

// kind is the opcode, shifted left by 4, and the format.
func (e *cqe) kind() byte { return e[63] & (0xf0 | formatMask) }

// isAtomic and replyLength are for a send's entry.
func (e *cqe) isAtomic() bool { return e.sendOpcode() == opCompareSwap || e.sendOpcode() == opFetchAdd }

func (e *cqe) replyLength() uint32 {
	switch {
	case e.sendOpcode() == opRead:
		return e.length()
	case e.isAtomic():
		return atomicSize
	}
	return 0
}

func (e *cqe) isReceive() bool {
	op := e.opcode()
	return op != cqeSent && op <= cqeLastReceived || op == cqeReceiveError
}

var syndromes = [...]verbs.Status{
	0x01: verbs.LocalLengthError, 0x02: verbs.LocalOperationError, 0x04: verbs.LocalProtectionError,
	0x05: verbs.Flushed, 0x06: verbs.BindError, 0x10: verbs.BadResponse, 0x11: verbs.LocalAccessError,
	0x12: verbs.RemoteInvalidRequest, 0x13: verbs.RemoteAccessError, 0x14: verbs.RemoteOperationError,
	0x15: verbs.RetryExceeded, 0x16: verbs.RNRRetryExceeded, 0x22: verbs.RemoteAborted,
}

// status decodes the syndrome of an error entry.
func (e *cqe) status() verbs.Status {
	if s := int(e[55]); s < len(syndromes) && syndromes[s] != verbs.Success {
		return syndromes[s]
	}
	return verbs.GeneralError
}
