package uct

import "errors"

// ErrBusy means that a call was not started because a queue is full or the
// connection is still being made. It is returned bare. Retry after Progress.
var ErrBusy = errors.New("transport busy")

// Limits that the wire formats of ucp impose.
const (
	MaxDeviceAddress    = 31  // bytes
	MaxInterfaceAddress = 63  // bytes
	MaxEndpointAddress  = 63  // bytes
	MaxKey              = 255 // bytes of a packed key
	MaxMessageID        = 31
	MinMessage          = 240 // bytes that every endpoint can send at once
)

// Params is what a worker hands to its interfaces. No field is nil.
type Params struct {
	// Accept is called inside Progress for each connection that a peer dialed,
	// before any of its messages. The caller of Progress then owns ep. If Accept
	// returns nil, the transport closes ep.
	Accept func(ep Endpoint) Handler
	// Wake tells the worker to call Progress. It never blocks, and may be called
	// from any goroutine at any time.
	Wake func()
	// Worker is the same for interfaces that share a Wake, take one call at a time
	// between them, and are all polled and armed together. One may then do the
	// others' work. It is 0 for an interface on its own.
	Worker uint64
}

// Address locates an interface. Its bytes are not secret, and those of a peer
// are untrusted.
type Address struct {
	// Device is the same for all interfaces of a resource, and may be empty.
	Device    []byte
	Interface []byte
}

// Interface is a resource opened by one worker.
type Interface interface {
	// Address fits [MaxDeviceAddress] and [MaxInterfaceAddress].
	Address() Address
	// Reachable says why peer, an interface of the same transport name, cannot
	// be reached from this one, or returns nil.
	Reachable(peer Address) error
	// Progress does a bounded amount of work, and returns 0 if there was none.
	// It is called in a tight loop, so finding none must be cheap.
	Progress() int
	// Arm asks for one call of [Params.Wake] when Progress next has work, or a
	// call that gave [ErrBusy] may succeed. It returns false if that is so already.
	Arm() bool
	// Close also closes the endpoints, and ends the transport's goroutines.
	Close() error
}

// Dialer is an interface that connects to a peer's address alone.
type Dialer interface {
	Interface
	// Dial starts a new connection, which the peer gets through [Params.Accept]
	// no later than its first message.
	Dial(peer Address, h Handler) (Endpoint, error)
}

// Pairer is an interface whose endpoints must be told each other's address.
type Pairer interface {
	Interface
	// NewEndpoint makes an endpoint that has no peer yet.
	NewEndpoint(h Handler) (PairedEndpoint, error)
}

// PairedEndpoint is an endpoint of a [Pairer]. Neither side sends before both
// have called Connect.
type PairedEndpoint interface {
	Endpoint
	// Address is at most [MaxEndpointAddress] bytes.
	Address() []byte
	// Connect takes the addresses of the peer's interface and endpoint.
	Connect(peer Address, endpoint []byte) error
}

// Endpoint is one side of a connection. If it is a [fmt.Stringer], errors quote
// its description of the path.
//
// A method that returns an error has started nothing. Any error but [ErrBusy]
// that is not due to its arguments is followed by [Handler.Failed].
type Endpoint interface {
	// MaxMessage is the most that header and payload may add up to. It is at
	// least [MinMessage], and may grow once the connection is made.
	MaxMessage() int
	// Send delivers header and payload as one message, once and in order. Both
	// are free again when it returns, and both may be empty. id is at most
	// [MaxMessageID]. Without [More], the message leaves with no further call.
	Send(id uint8, header, payload []byte, flags Flags) error
	// Flush completes once closing the endpoint would lose none of the earlier
	// messages, and the target's CPU can see every put that had completed.
	Flush(c Completion) (done bool, err error)
	// Close drops the connection at once. From then on the transport touches no
	// buffer that it was given, and calls neither the handler nor a completion.
	Close() error
}

// Flags are hints for an operation. A transport ignores those that it does not know.
type Flags uint32

// More lets the transport hold the operation back, to post it with later ones,
// until one comes without More or Progress is called.
const More Flags = 1

// Handler gets an endpoint's events.
type Handler interface {
	// Receive gets a message. data is valid until it returns. A peer may still be
	// able to change it, so read each byte once.
	Receive(id uint8, data []byte)
	// Failed is the last event, after all messages that had arrived. The error
	// wraps a status of package ucs. Operations still pending need not complete;
	// their buffers are free after [Endpoint.Close].
	Failed(err error)
}

// Completion gets the result of an operation.
//
// A method that takes one returns done if it has finished already, and the
// completion is then not called. An error passed to Complete leaves the endpoint
// usable, unless [Handler.Failed] follows in the same call of Progress.
type Completion interface {
	Complete(err error)
}

// Gated is an endpoint that hands a peer descriptors or real addresses. It
// hands out none before Admit, which ucp calls when the peer has proved itself.
type Gated interface {
	Admit()
}

// Metered is an endpoint whose queues can take long to cross a slow link. ucp takes
// their movement for a sign of life, while its own probe waits behind them.
type Metered interface {
	Meter() Meter
}

// Meter counts an endpoint's bytes since it was made, with or without their framing.
type Meter struct {
	Accepted  uint64 // by Send
	Delivered uint64 // the part of Accepted that has reached the peer's host
	Received  uint64 // from the peer, also of a message that is not yet whole
}
