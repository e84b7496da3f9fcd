package verbs

import "github.com/ucxgo/ucxgo/internal/seal"

// Queues makes the objects of the data path. Posting and polling on them
// allocates nothing. Objects of different Queues do not mix.
type Queues interface {
	seal.Interface
	// CreateCQ makes a completion queue. After each [CQ.Arm], notify is called
	// once, on any goroutine, and must not block or call the device.
	CreateCQ(entries int, notify func()) (CQ, error)
	CreateSRQ(entries int) (SRQ, error)
	CreateQP(attr QPInit) (QP, error)
	// CreateAH may block while a MAC address is resolved.
	CreateAH(attr AHAttr) (AH, error)
}

// CQ is a completion queue. Overrunning it breaks it.
type CQ interface {
	seal.Interface
	// Poll never waits, and returns how many it filled in, oldest first.
	Poll(into []Completion) (int, error)
	// Arm asks for a notification of the next completion. One that is queued
	// already may give none, so poll again afterwards.
	Arm() error
	Close() error
}

// Receiver is a receive queue.
type Receiver interface {
	seal.Interface
	// PostRecv returns how many it took, and why not the next.
	PostRecv(requests []RecvRequest) (int, error)
}

// SRQ is a receive queue that QPs share.
type SRQ interface {
	Receiver
	Close() error
}

// QP is a queue pair. It takes receives unless it has an SRQ.
type QP interface {
	Receiver
	Number() uint32
	// Limits may exceed those that were asked for.
	Limits() QPLimits
	// Modify may block like [Queues.CreateAH].
	Modify(attr *QPAttr, mask QPMask) error
	// PostSend returns how many it took, and why not the next. A request keeps
	// its place in the queue until its own or a later completion was polled.
	PostSend(requests []SendRequest) (int, error)
	// Close returns once the device touches none of the QP's buffers. Its queued
	// completions may be dropped, even those that name an SRQ's buffer, or may
	// still be polled.
	Close() error
}

// AH is an address handle. It outlives the sends that name it.
type AH interface {
	seal.Interface
	Close() error
}

// QPType is ibv_qp_type.
type QPType uint8

// The QP types.
const (
	RC QPType = 2
	UD QPType = 4
)

// QPInit describes a new QP. A send has up to two segments, and a receive one.
type QPInit struct {
	Type           QPType
	SendCQ, RecvCQ CQ
	SRQ            SRQ // may be nil
	QPLimits
	// InlineResponse is a hint: replies to reads and atomics of up to this many
	// bytes may arrive inside their completions. They reach the same buffers.
	InlineResponse int
}

// QPLimits are the sizes of a QP, in requests and in bytes.
type QPLimits struct {
	Sends, Receives int
	Inline          int
}

// QPState is ibv_qp_state.
type QPState uint8

// The QP states.
const (
	StateReset QPState = 0
	StateInit  QPState = 1
	StateRTR   QPState = 2
	StateRTS   QPState = 3
	StateError QPState = 6
)

// QPAttr is ibv_qp_attr. Each change of state takes the [QPMask] that the
// InfiniBand specification requires of it.
type QPAttr struct {
	State     QPState
	Access    Access
	PKeyIndex int
	Port      int
	QKey      uint32
	Path      AHAttr
	PathMTU   MTU
	DestQP    uint32

	RecvPSN, SendPSN  uint32
	ReadsIn, ReadsOut int
	// Timeout stands for 4.096 µs times 2 to its power, and 0 for none.
	Timeout, Retries, RNRRetries, RNRTimer uint8
}

// QPMask is ibv_qp_attr_mask: the fields of a [QPAttr] that count.
type QPMask uint32

// The attributes.
const (
	AttrState      QPMask = 1 << 0
	AttrAccess     QPMask = 1 << 3
	AttrPKeyIndex  QPMask = 1 << 4
	AttrPort       QPMask = 1 << 5
	AttrQKey       QPMask = 1 << 6
	AttrPath       QPMask = 1 << 7
	AttrPathMTU    QPMask = 1 << 8
	AttrTimeout    QPMask = 1 << 9
	AttrRetries    QPMask = 1 << 10
	AttrRNRRetries QPMask = 1 << 11
	AttrRecvPSN    QPMask = 1 << 12
	AttrReadsOut   QPMask = 1 << 13
	AttrRNRTimer   QPMask = 1 << 15
	AttrSendPSN    QPMask = 1 << 16
	AttrReadsIn    QPMask = 1 << 17
	AttrDestQP     QPMask = 1 << 20
)

// AHAttr is a path to a port.
type AHAttr struct {
	Port int
	LID  uint16 // on RoCE v2, the UDP source port
	SL   uint8
	// Global is set if packets carry a GRH, with the fields below. RoCE needs it.
	Global                 bool
	GID                    GID
	GIDIndex               int // ours
	TrafficClass, HopLimit uint8
	FlowLabel              uint32
}
