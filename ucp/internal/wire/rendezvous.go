package wire

import "math"

// The ids of a rendezvous (src/ucp/rndv/rndv.h).
const (
	IDOffer = 9  // RTS
	IDTaken = 10 // ATS: the receiver has read some itself, or wants none
	IDFetch = 11 // RTR
	IDData  = 12
	IDGiven = 16 // ATP: the sender has put some
)

const (
	maxLength = math.MaxInt64
	// MaxPackedKey bounds a key inside a message.
	MaxPackedKey = 2048
	// OfferOverhead is the size of an [Offer] without key and header.
	OfferOverhead = 41
	// FetchOverhead is the size of a [Fetch] without its key.
	FetchOverhead = 40
)

// Offer announces a message. With a key, the receiver may read it at Address.
type Offer struct {
	Envelope
	Endpoint, Request, Address uint64
	Key                        []byte
}

// Append encodes the message.
func (m *Offer) Append(b []byte) []byte {
	b = appendWords(b, m.word(wantsReply), m.Endpoint, m.Request, m.Address, m.Length)
	return append(append(append(b, flag(m.Active, 1)), m.Key...), m.Header...)
}

// ParseOffer reads the message.
func ParseOffer(b []byte) (m Offer, ok bool) {
	r := reader{rest: b}
	m.Tag, m.Endpoint, m.Request, m.Address, m.Length = r.u64(), r.u64(), r.u64(), r.u64(), r.u64()
	kind := r.u8()
	if m.Key, ok = r.rest, kind == 0; kind == 1 {
		m.Key, ok = m.splitActive(m.Tag, r.rest)
	}
	return m, ok && !r.short && m.Length <= maxLength && len(m.Key) <= MaxPackedKey
}

// Fetch asks for part of an offer. With a key, the sender may put it at Address.
type Fetch struct {
	Sender, Receiver        uint64 // their requests
	Address, Length, Offset uint64
	Key                     []byte
}

// Append encodes the message.
func (m *Fetch) Append(b []byte) []byte {
	return append(appendWords(b, m.Sender, m.Receiver, m.Address, m.Length, m.Offset), m.Key...)
}

// ParseFetch reads the message.
func ParseFetch(b []byte) (Fetch, bool) {
	r := reader{rest: b}
	m := Fetch{r.u64(), r.u64(), r.u64(), r.u64(), r.u64(), nil}
	m.Key = r.rest
	return m, !r.short && len(m.Key) <= MaxPackedKey
}

// Receipt is the body of [IDTaken] and [IDGiven].
type Receipt struct {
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
func (m Receipt) Append(b []byte) []byte {
	return le.AppendUint64(append(le.AppendUint64(b, m.Request), byte(m.Status)), m.Length)
}

// ParseReceipt reads the message.
func ParseReceipt(b []byte) (Receipt, bool) {
	r := reader{rest: b}
	m := Receipt{r.u64(), int8(r.u8()), Everything}
	if len(r.rest) > 0 {
		m.Length = r.u64()
	}
	return m, !r.short
}
