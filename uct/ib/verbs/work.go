package verbs

import "strconv"

// GRHSize is how many bytes precede the payload in a UD receive buffer.
const GRHSize = 40

// Segment is a local buffer. An empty one is left out.
type Segment struct {
	Data []byte
	// Address is Data's iova in the region of Key. Inline data needs neither.
	Address uint64
	Key     uint32
}

// Opcode is ibv_wr_opcode.
type Opcode uint8

// The opcodes.
const (
	OpWrite       Opcode = 0
	OpSend        Opcode = 2
	OpRead        Opcode = 4
	OpCompareSwap Opcode = 5
	OpFetchAdd    Opcode = 6
)

// SendFlags is ibv_send_flags.
type SendFlags uint8

// The flags.
const (
	// Fence waits for earlier reads and atomics.
	Fence SendFlags = 1 << iota
	// Signaled asks for a completion on success too.
	Signaled
	// Solicited sets the bit that wakes a receiver which waits only for such messages.
	Solicited
	// Inline copies the data during the call. Only sends and writes can.
	Inline
)

// SendRequest is a work request of a send queue. Its completion carries its ID.
// The request is free once it is posted; its buffers, unless [Inline], are the
// device's until it or a later one completes.
type SendRequest struct {
	ID    uint64
	Op    Opcode
	Flags SendFlags
	// Local of an atomic is 8 bytes, which get the old value in host byte order.
	Local [2]Segment

	RemoteAddress uint64
	RemoteKey     uint32
	// Operand is what is added, or swapped in if the word equals Compare.
	Operand, Compare uint64

	// The destination on UD.
	AH           AH
	DestQP, QKey uint32
}

// RecvRequest is a work request of a receive queue. Its buffer is the device's
// until the completion with its ID.
type RecvRequest struct {
	ID    uint64
	Local Segment
}

// Completion is ibv_wc. Unless Status is Success, only ID, QP and Vendor are
// valid besides, so the ID must tell a send from a receive.
type Completion struct {
	ID     uint64
	QP     uint32
	Status Status
	Vendor uint32

	// Of a receive. On UD, Length includes [GRHSize].
	Length    uint32
	SourceQP  uint32
	SourceLID uint16
	HasGRH    bool
}

// Status is ibv_wc_status.
type Status uint8

// The statuses.
const (
	Success              Status = 0
	LocalLengthError     Status = 1
	LocalOperationError  Status = 2
	LocalProtectionError Status = 4
	Flushed              Status = 5
	BindError            Status = 6
	BadResponse          Status = 7
	LocalAccessError     Status = 8
	RemoteInvalidRequest Status = 9
	RemoteAccessError    Status = 10
	RemoteOperationError Status = 11
	RetryExceeded        Status = 12
	RNRRetryExceeded     Status = 13
	RemoteAborted        Status = 16
	GeneralError         Status = 21
)

var statusNames = map[Status]string{
	Success: "success", LocalLengthError: "local length error", LocalOperationError: "local QP operation error",
	LocalProtectionError: "local protection error", Flushed: "flushed", BindError: "bind error",
	BadResponse: "bad response", LocalAccessError: "local access error", RemoteInvalidRequest: "remote invalid request",
	RemoteAccessError: "remote access error", RemoteOperationError: "remote operation error",
	RetryExceeded: "retry exceeded", RNRRetryExceeded: "RNR retry exceeded", RemoteAborted: "remote aborted",
	GeneralError: "general error",
}

// String is for people, and its wording may change.
func (s Status) String() string {
	if name, ok := statusNames[s]; ok {
		return name
	}
	return "status " + strconv.Itoa(int(s))
}
