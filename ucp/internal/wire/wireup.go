package wire

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// Step is the type of a wireup message (src/ucp/wireup/wireup.h).
type Step uint8

// The steps.
const (
	Request Step = 1
	Reply   Step = 2
	Ack     Step = 3
)

// MaxLanes is the most lanes of an endpoint.
const MaxLanes = 32

const peerErrorMode = 1

// Wireup is a message with [IDWireup]. ucxgo's fields follow the address, where
// C ignores them.
type Wireup struct {
	Step     Step
	From, To uint64 // endpoint ids; To is 0 in a Request
	// Address has, in a Request, one entry for each lane; in a Reply, one for
	// each paired lane that was opened.
	Address Address

	// Confirms is set if the sender, after a get from our send buffer, asks whether the
	// send still lasts, and if it replaces lanes that break. The first release does neither.
	Confirms bool

	Proof   Proof  // Request and Reply
	Window  uint32 // Request and Reply: the bytes of unmatched messages that the sender holds
	Context uint64 // Request
	Targets []byte // Request: for each lane, its entry in the responder's address
	Lanes   uint32 // Reply: the lanes accepted. Ack: the lanes kept
	Text    string // Reply: why the others were not. Request: why a paired lane is missing

	// Generation is in the Ack of a wireup that replaces an endpoint's lanes, and counts those.
	Generation uint64

	Credentials []byte // Request: digests of the sender's RDMA credentials
	Fallback    bool   // Request: the first lane may carry messages
}

// Append encodes the message.
func (m *Wireup) Append(b []byte) []byte {
	head := CWireup{Step: m.Step, ErrorMode: peerErrorMode, From: m.From, To: m.To, Address: m.Address}
	b = le.AppendUint32(append(head.Append(b), Version+flag(m.Confirms, 1)), m.Window)
	switch m.Step {
	case Request:
		b = appendCounted(appendWords(append(b, m.Proof[:]...), m.Context), m.Targets)
		return appendCounted(append(appendCounted(b, m.Credentials), flag(m.Fallback, 1)), []byte(clip(m.Text)))
	case Reply:
		return appendCounted(le.AppendUint32(append(b, m.Proof[:]...), m.Lanes), []byte(clip(m.Text)))
	default:
		b = le.AppendUint32(b, m.Lanes)
		if m.Generation != 0 {
			b = appendWords(b, m.Generation)
		}
		return b
	}
}

// ParseWireup reads a message from a ucxgo worker.
func ParseWireup(b []byte) (*Wireup, error) {
	head, rest := parseWireupHead(b)
	address, rest, err := ParseAddress(rest, InWireup)
	if err != nil {
		return nil, err
	}
	m, r := &Wireup{Step: head.Step, From: head.From, To: head.To, Address: address}, reader{rest: rest}
	m.Confirms = r.u8() > Version
	m.Window = r.u32()
	switch m.Step {
	case Request:
		copy(m.Proof[:], r.bytes(len(m.Proof)))
		m.Context, m.Targets = r.u64(), r.counted()
		m.Credentials, m.Fallback, m.Text = r.counted(), r.u8()&1 != 0, clip(string(r.counted()))
	case Reply:
		copy(m.Proof[:], r.bytes(len(m.Proof)))
		m.Lanes, m.Text = r.u32(), clip(string(r.counted()))
	default:
		m.Lanes = r.u32()
		if len(r.rest) > 0 {
			m.Generation = r.u64()
		}
	}
	if r.short {
		return nil, fmt.Errorf("%w: truncated wireup message", ucs.ErrInvalid)
	}
	return m, nil
}
