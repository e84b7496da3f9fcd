// Package uct is the interface between ucp and the transports that move its
// bytes. It knows no transport.
//
// A [Transport] finds [Resource]s, one for each pairing of a protocol and a
// device. Each worker opens an [Interface] on every resource, and an interface
// makes [Endpoint]s: reliable, ordered, two-way connections that carry small
// messages. Everything else is optional and announced in [Caps].
//
// # Goroutines
//
// A [Domain] is safe for concurrent use. An interface, its endpoints and their
// keys are not: the caller makes one call at a time, and no call waits for a
// peer. Results come through a [Handler] or a [Completion], which run only
// inside [Interface.Progress] and never call back into the transport. A
// transport may run goroutines of its own, which hand their results to Progress
// and call [Params.Wake].
//
// # Strictness
//
// Queues are bounded: a sender whose peer makes no progress gets [ErrBusy]. An
// address or key that was cut short is refused. Closing twice returns nil.
//
// # Faults
//
// A caller's memory may be read-only, unmapped, or past the end of its file. With
// [Caps.FaultSafe], a put, get, atomic or registration on it gives an error that wraps
// [ucs.ErrAccess], and never a signal; see [runtime/debug.SetPanicOnFault]. A send
// need not check its payload. ucp reads each page first, and if the send faults all the
// same, recovers and closes the endpoint before any other call on the interface.
//
// # Growth
//
// No interface here gains a method. New abilities come as optional interfaces,
// and as struct fields whose zero value means what holds today, so name the
// fields in struct literals. Refuse a [MemoryType] that you do not know.
//
// Package gtest checks a transport against this contract. docs/transports.md
// walks through a complete one, examples/transport.
package uct

import (
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// Transport is a backend. It holds only options, so one value can serve
// several contexts.
type Transport interface {
	// Names lists the names that its resources have in UCX_TLS.
	Names() []string
	// Settings lists the tables that Open reads from [Env.Config].
	Settings() []*config.Table
	// Open finds what works on this machine. The caller closes each distinct
	// Domain of the resources, once.
	Open(env Env) ([]Resource, []Dropped)
}

// Env is what a context hands to its transports. No field is nil.
type Env struct {
	Config *config.Config
	Log    *zap.Logger
	// Clock times all that can end in an error. Real time is for the pause between
	// two polls, and to bound how long a call holds up its worker.
	Clock ucs.Clock
	// PeerTimeout is how long a peer may leave what we sent unanswered. No
	// transport gives up sooner. One that is not told of a peer's death finds it out
	// soon afterwards, if it can do so without the peer's software.
	PeerTimeout time.Duration
	// Excluded says why the user ruled out a transport name on a network device
	// such as "mlx5_0:1", or returns nil. The device is empty for a transport
	// that stays within the host. Open reports what is excluded as [Dropped].
	Excluded func(name, device string) error
	// RanksOnNode is how many processes share the devices, or 0 if unknown.
	RanksOnNode int
}

// Resource is one protocol on one device.
type Resource struct {
	Name   string // one of [Transport.Names]
	Device string // for messages and, with [Caps.Network], for UCX_NET_DEVICES
	Caps   Caps
	// Domain registers memory for this resource. Resources on one adapter share
	// it. It may be nil if Caps has neither RMA nor ZeroCopySend.
	Domain Domain
	// Open makes an interface for one worker, from any goroutine.
	Open func(Params) (Interface, error)
}

// Dropped is a transport or device that cannot be used.
type Dropped struct {
	Name   string
	Device string // empty if the reason holds for all devices
	Reason error
}
