package wire

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// The steps that only C UCX takes or is told.
const (
	PreRequest    Step = 0 // a listener's side asks for a Request
	Check         Step = 4 // a keepalive
	Removed       Step = 5 // the sender's endpoint is gone
	ReplyReconfig Step = 6 // a Reply that always wants an Ack
)

// CWireup is a message with [IDWireup] to or from C UCX.
type CWireup struct {
	Step      Step
	ErrorMode uint8
	// Serial counts the endpoints that the sender has made to the receiver's worker.
	Serial   uint16
	From, To uint64
	Address  Address
}

// Append encodes the message.
func (m *CWireup) Append(b []byte) []byte {
	b = le.AppendUint16(append(b, byte(m.Step), m.ErrorMode), m.Serial)
	return m.Address.Append(appendWords(b, m.From, m.To), InWireup)
}

// ParseCWireup reads the message.
func ParseCWireup(b []byte) (_ *CWireup, err error) {
	m, rest := parseWireupHead(b)
	if m.Address, err = parseAddressOfC(rest, InWireup); err != nil {
		return nil, err
	}
	return m, nil
}

// parseWireupHead reads what comes before the address. If b is too short, rest is empty.
func parseWireupHead(b []byte) (m *CWireup, rest []byte) {
	r := reader{rest: b}
	m = &CWireup{Step: Step(r.u8()), ErrorMode: r.u8(), Serial: r.u16(), From: r.u64(), To: r.u64()}
	return m, r.rest
}

// Name is what a message names at its receiver.
type Name uint8

// The names.
const (
	NamesNothing  Name = iota
	NamesEndpoint      // the receiver's endpoint
	NamesRequest       // a send, a receive, a get or an atomic
)

// Addressee returns the receiver's id in a message, or 0 if that is too short.
func Addressee(id uint8, b []byte) (Name, uint64) {
	name, at := NamesEndpoint, 0
	switch id {
	case IDStream, IDCompletion:
	case IDTagSync, IDRTS, IDPut, IDAtomic:
		at = 8
	case IDGet:
		at = 16
	case IDTagSyncFirst:
		at = 24
	case IDActiveReply, IDActiveMore:
		at = len(b) - 8
	case IDActiveFirst:
		at = len(b) - 16
	case IDATS, IDATP, IDRTR, IDData, IDGetReply, IDAtomicReply:
		name = NamesRequest
	default:
		return NamesNothing, 0
	}
	if at < 0 || at+8 > len(b) {
		return name, 0
	}
	return name, le.Uint64(b[at:])
}

// EncodeC returns the packed key as C UCX makes it, with no bounds.
func (k *Key) EncodeC() []byte {
	var present uint64
	for _, d := range k.Domains {
		present |= 1 << d.Domain
	}
	b := append(le.AppendUint64(nil, present), byte(k.Type))
	for _, d := range k.Domains {
		b = appendCounted(b, d.Key)
	}
	if present != 0 {
		b = append(b, noSysDevice)
	}
	return b
}

// ParseCKey reads what ucp_rkey_pack made: only Type and Domains.
func ParseCKey(b []byte) (*Key, error) {
	r := reader{rest: b}
	present := r.u64()
	k := &Key{Type: uct.MemoryType(r.u8())}
	for d := range uint8(MaxDomains) {
		if present>>d&1 != 0 {
			k.Domains = append(k.Domains, DomainKey{Domain: d, Key: r.counted()})
		}
	}
	if r.short {
		return nil, fmt.Errorf("%w: the key is truncated, or not from ucp_rkey_pack", ucs.ErrInvalid)
	}
	return k, nil
}
