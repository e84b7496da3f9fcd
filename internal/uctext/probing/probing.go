// Package probing lets ucp learn that a peer's transport has answered a dial, without sending
// a message. That is how the paths to a worker of C UCX are probed.
package probing

// Endpoint is a [uct.Endpoint] that tells a [Handler] when its dial has been answered.
type Endpoint interface {
	// Dialing reports whether the answer is yet to come.
	Dialing() bool
}

// Handler is a [uct.Handler] that wants to know.
type Handler interface {
	// Answered is called inside Progress, once, before any message.
	Answered()
}

// Pending reports whether conn is known to wait for its answer.
func Pending(conn any) bool {
	e, ok := conn.(Endpoint)
	return ok && e.Dialing()
}
