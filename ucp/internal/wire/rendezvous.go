package wire

import "math"

// The ids of a rendezvous (src/ucp/rndv/rndv.h).
const (
	IDRTS  = 9  // ready to send: announces a message
	IDATS  = 10 // ack to sender: the receiver has read some itself, or wants none
	IDRTR  = 11 // ready to receive: asks the sender to move a part
	IDData = 12
	IDATP  = 16 // ack to put: the sender has put some
)

const (
	maxLength = math.MaxInt64
	// MaxPackedKey bounds a key inside a message.
	MaxPackedKey = 2048
	// RTSOverhead is the size of an [RTS] without key and header.
	RTSOverhead = 41
	// RTROverhead is the size of a [RTR] without its key.
	RTROverhead = 40
)

// RTS announces a message. With a key, the receiver may read it at Address.
type RTS struct {
	Envelope
	Endpoint, Request, Address uint64
	Key                        []byte
	// NoReply keeps C from giving the handler of an active message the endpoint.
	NoReply bool
}

// Append encodes the message.
func (m *RTS) Append(b []byte) []byte {
	b = appendWords(b, m.word(replyFlag(!m.NoReply)), m.Endpoint, m.Request, m.Address, m.Length)
	return append(append(append(b, flag(m.Active, 1)), m.Key...), m.Header...)
}

// ParseRTS reads the message.
func ParseRTS(b []byte) (m RTS, ok bool) {
	r := reader{rest: b}
	m.Tag, m.Endpoint, m.Request, m.Address, m.Length = r.u64(), r.u64(), r.u64(), r.u64(), r.u64()
	kind := r.u8()
	m.Key, ok = r.rest, kind == 0
	if kind == 1 {
		m.Key, ok = m.splitActive(m.Tag, r.rest)
	}
	return m, ok && !r.short && m.Length <= maxLength && len(m.Key) <= MaxPackedKey
}

// RTR asks for part of a message. With a key, the sender may put it at Address.
type RTR struct {
	Sender, Receiver        uint64 // their requests
	Address, Length, Offset uint64
	Key                     []byte
}

// Append encodes the message.
func (m *RTR) Append(b []byte) []byte {
	return append(appendWords(b, m.Sender, m.Receiver, m.Address, m.Length, m.Offset), m.Key...)
}

// ParseRTR reads the message.
func ParseRTR(b []byte) (RTR, bool) {
	r := reader{rest: b}
	m := RTR{r.u64(), r.u64(), r.u64(), r.u64(), r.u64(), nil}
	m.Key = r.rest
	return m, !r.short && len(m.Key) <= MaxPackedKey
}

// RndvAck is the body of [IDATS] and [IDATP].
type RndvAck struct {
	Request uint64 // of whoever gets it
	Status  int8   // UCX's; 0 for success
	Length  uint64 // [Everything] from releases that do not say
}

const (
	// Everything is all that is still owed.
	Everything = math.MaxUint64
	// StatusCanceled is UCS_ERR_CANCELED.
	StatusCanceled = -16
)

// Append encodes the message.
func (m RndvAck) Append(b []byte) []byte {
	return le.AppendUint64(append(le.AppendUint64(b, m.Request), byte(m.Status)), m.Length)
}

// ParseRndvAck reads the message.
func ParseRndvAck(b []byte) (RndvAck, bool) {
	r := reader{rest: b}
	m := RndvAck{r.u64(), int8(r.u8()), Everything}
	if len(r.rest) > 0 {
		m.Length = r.u64()
	}
	return m, !r.short
}
