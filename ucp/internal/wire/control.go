package wire

// Kind is the first byte of a message with [IDControl].
type Kind uint8

// The kinds, and the fields of [Control] that each one carries.
const (
	Hello        Kind = iota + 1 // Version, Worker, Nonce: opens the admission; Endpoint if that is to get new lanes
	Challenge                    // Nonce; Worker and, as Lane, the entry of its address that answers
	Reject                       // Text: ends a wireup
	Join                         // Endpoint, Lane, Proof: first message of a further lane
	Joined                       // Proof
	Ready                        // ends a wireup
	Probe                        // asks for any message
	Alive                        // answers a Probe
	Refuse                       // Request, Faulted: access denied; 0 stands in for a Completion
	Unsupported                  // Request, Attempted: an atomic that the target cannot perform
	Goodbye                      // the sender has closed the endpoint
	Credit                       // Messages, Bytes: that much is no longer held
	Withdraw                     // Request: forget this RTS, unless it has matched
	StreamCredit                 // Bytes
	StreamEnd                    // no more stream data follows
	Recall                       // Request: the same as Withdraw, even if it is being read
	AskKey                       // Request, Domain, Required: asks for a key that [Key.OnRequest] offers; Request is the base
	GrantKey                     // Request, Domain, and the key as Text
	DenyKey                      // Request, Domain, Text: why, or empty if the region is closed
	OwnAddress                   // Text: a piece of the initiator's address, ahead of its Ack
	Received                     // Messages: how many have come on the message lane and those before it
	Resume                       // Request, Messages, Revocations: the old lanes are closed; Request is from the Ack
	Piece                        // Last; then, unparsed, a piece of a message that the lane is too small for
	Revoked                      // the keys in earlier RTRs are void

	// Kinds is one more than the last kind.
	Kinds
)

// Nonce makes each admission unique.
type Nonce [16]byte

// Proof is an HMAC-SHA-256.
type Proof [32]byte

// Control is a message that only ucxgo workers exchange.
type Control struct {
	Kind                      Kind
	Version, Lane, Domain     uint8
	Worker, Endpoint, Request uint64
	Messages, Bytes           uint64
	Revocations               uint64
	Last                      bool
	Faulted                   bool // the region is there, and its memory cannot be accessed
	Attempted                 bool // the atomic may have been applied nonetheless
	Required                  bool // there is no native path without the key
	Nonce                     Nonce
	Proof                     Proof
	Text                      string
}

// PieceHeader is the length of a [Piece] without its bytes.
const PieceHeader = 2

// MaxText is the longest text that a message carries; it fits any transport.
const MaxText = 200

func clip(text string) string { return text[:min(len(text), MaxText)] }

func appendFlag(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

// Append encodes the message.
func (m *Control) Append(b []byte) []byte {
	b = append(b, byte(m.Kind))
	switch m.Kind {
	case Hello:
		b = append(appendWords(append(b, m.Version), m.Worker), m.Nonce[:]...)
		if m.Endpoint != 0 {
			b = appendWords(b, m.Endpoint)
		}
		return b
	case OwnAddress:
		return append(b, m.Text...)
	case Received:
		return appendWords(b, m.Messages)
	case Resume:
		return appendWords(b, m.Request, m.Messages, m.Revocations)
	case Piece:
		return appendFlag(b, m.Last)
	case Challenge:
		return append(appendWords(append(b, m.Nonce[:]...), m.Worker), m.Lane)
	case Reject:
		return append(b, clip(m.Text)...)
	case Join:
		return append(append(appendWords(b, m.Endpoint), m.Lane), m.Proof[:]...)
	case Joined:
		return append(b, m.Proof[:]...)
	case Refuse, Unsupported:
		if m.Faulted || m.Attempted { // the first release ignores the byte
			return append(appendWords(b, m.Request), 1)
		}
		return appendWords(b, m.Request)
	case Withdraw, Recall:
		return appendWords(b, m.Request)
	case Credit, StreamCredit:
		return appendWords(b, m.Messages, m.Bytes)
	case AskKey:
		return appendFlag(append(appendWords(b, m.Request), m.Domain), m.Required)
	case GrantKey, DenyKey:
		return append(append(appendWords(b, m.Request), m.Domain), clip(m.Text)...)
	default:
		return b
	}
}

// ParseControl reads the message into fields of its own. A kind that a later
// version adds has none.
func ParseControl(b []byte) (Control, bool) {
	r := reader{rest: b}
	m := Control{Kind: Kind(r.u8())}
	switch m.Kind {
	case Hello:
		m.Version, m.Worker = r.u8(), r.u64()
		copy(m.Nonce[:], r.bytes(len(m.Nonce)))
		if len(r.rest) > 0 {
			m.Endpoint = r.u64()
		}
	case OwnAddress:
		m.Text = string(r.rest)
	case Received:
		m.Messages = r.u64()
	case Resume:
		m.Request, m.Messages, m.Revocations = r.u64(), r.u64(), r.u64()
	case Piece:
		m.Last = r.u8() == 1
	case Challenge:
		copy(m.Nonce[:], r.bytes(len(m.Nonce)))
		if len(r.rest) > 0 { // the first release sends no more
			m.Worker, m.Lane = r.u64(), r.u8()
		}
	case Reject:
		m.Text = string(r.bytes(min(len(r.rest), MaxText)))
	case Join:
		m.Endpoint, m.Lane = r.u64(), r.u8()
		copy(m.Proof[:], r.bytes(len(m.Proof)))
	case Joined:
		copy(m.Proof[:], r.bytes(len(m.Proof)))
	case Refuse, Unsupported, Withdraw, Recall:
		m.Request = r.u64()
		flagged := len(r.rest) > 0 && r.u8() == 1
		m.Faulted, m.Attempted = flagged && m.Kind == Refuse, flagged && m.Kind == Unsupported
	case Credit, StreamCredit:
		m.Messages, m.Bytes = r.u64(), r.u64()
	case AskKey:
		m.Request, m.Domain, m.Required = r.u64(), r.u8(), r.u8() == 1
	case GrantKey, DenyKey:
		m.Request, m.Domain = r.u64(), r.u8()
		m.Text = string(r.bytes(min(len(r.rest), MaxText)))
	default:
	}
	return m, !r.short
}
