package wire

import "github.com/ucxgo/ucxgo/uct"

// Message ids (src/ucp/core/ucp_types.h). Endpoint ids in messages are the
// receiver's, and a request id is echoed in the reply.
const (
	IDWireup      = 1
	IDPut         = 17
	IDGet         = 18
	IDGetReply    = 19
	IDAtomic      = 20
	IDAtomicReply = 21
	IDCompletion  = 22 // answers a put, or an atomic with no request id
	IDControl     = 31 // between ucxgo workers only
)

// PutHeader is the size of a [Put].
const PutHeader = 20

// PutCounter and PartCounter are where the address of a [Put] and the offset of a
// [Part] lie: all that differs between the headers of one payload's pieces.
const (
	PutCounter  = 0
	PartCounter = 8
)

// Put is the header of an emulated put. C chooses by Memory how it copies to Address.
type Put struct {
	Address, Endpoint uint64
	Memory            uct.MemoryType
}

// Append encodes the header.
func (m Put) Append(b []byte) []byte {
	return le.AppendUint32(appendWords(b, m.Address, m.Endpoint), uint32(m.Memory))
}

// ParsePut also returns the data.
func ParsePut(b []byte) (m Put, data []byte, ok bool) {
	if len(b) < PutHeader {
		return m, nil, false
	}
	return Put{le.Uint64(b), le.Uint64(b[8:]), uct.MemoryType(le.Uint32(b[16:]))}, b[PutHeader:], true
}

// Get asks for an emulated get.
type Get struct {
	Address, Length, Endpoint, Request uint64
	Memory                             uct.MemoryType
}

// Append encodes the message.
func (m Get) Append(b []byte) []byte {
	return le.AppendUint32(appendWords(b, m.Address, m.Length, m.Endpoint, m.Request), uint32(m.Memory))
}

// ParseGet reads the message.
func ParseGet(b []byte) (Get, bool) {
	r := reader{rest: b}
	m := Get{r.u64(), r.u64(), r.u64(), r.u64(), uct.MemoryType(r.u32())}
	return m, !r.short
}

// Atomic asks for an emulated atomic operation.
type Atomic struct {
	Address, Endpoint, Request uint64
	Size                       int
	Op                         uct.AtomicOp
	Operand, Compare           uint64
}

// Append encodes the message.
func (m Atomic) Append(b []byte) []byte {
	b = append(appendWords(b, m.Address, m.Endpoint, m.Request), byte(m.Size), byte(m.Op))
	if m.Op == uct.AtomicCompareSwap {
		b = appendUint(b, m.Compare, m.Size)
	}
	return appendUint(b, m.Operand, m.Size)
}

// ParseAtomic reads the message, and checks its size and operation.
func ParseAtomic(b []byte) (Atomic, bool) {
	r := reader{rest: b}
	m := Atomic{Address: r.u64(), Endpoint: r.u64(), Request: r.u64(), Size: int(r.u8()), Op: uct.AtomicOp(r.u8())}
	if m.Size != 4 && m.Size != 8 || !uct.AllAtomics.Has(m.Op) {
		return m, false
	}
	if m.Op == uct.AtomicCompareSwap {
		m.Compare = r.uint(m.Size)
	}
	m.Operand = r.uint(m.Size)
	return m, !r.short
}

// AtomicReply answers an [Atomic].
type AtomicReply struct {
	Request, Old uint64
	Size         int
}

// Append encodes the message.
func (m AtomicReply) Append(b []byte) []byte {
	return appendUint(appendWords(b, m.Request), m.Old, m.Size)
}

// ParseAtomicReply reads the message.
func ParseAtomicReply(b []byte) (m AtomicReply, ok bool) {
	m.Size = len(b) - 8
	if m.Size != 4 && m.Size != 8 {
		return m, false
	}
	r := reader{rest: b}
	m.Request, m.Old = r.u64(), r.uint(m.Size)
	return m, true
}

// Completion acknowledges the oldest [Put] that has had no answer.
type Completion struct{ Endpoint uint64 }

// Append encodes the message.
func (m Completion) Append(b []byte) []byte { return appendWords(b, m.Endpoint) }

// ParseCompletion reads the message.
func ParseCompletion(b []byte) (Completion, bool) {
	r := reader{rest: b}
	m := Completion{r.u64()}
	return m, !r.short
}

func appendWords(b []byte, words ...uint64) []byte {
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	return b
}

func appendUint(b []byte, v uint64, size int) []byte {
	if size == 4 {
		return le.AppendUint32(b, uint32(v))
	}
	return le.AppendUint64(b, v)
}
