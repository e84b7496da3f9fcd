package ucp

import (
	"context"
	"net"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/stream"
)

// Endpoint is a connection to another worker, over one or more lanes.
type Endpoint core.Endpoint

func (e *Endpoint) core() *core.Endpoint { return (*core.Endpoint)(e) }

// Done returns a channel that is closed when the endpoint has failed or was closed.
func (e *Endpoint) Done() <-chan struct{} { return e.core().Done() }

// Err says why Done was closed, and is nil before.
func (e *Endpoint) Err() error {
	select {
	case <-e.Done():
		return e.core().Describe("endpoint", e.core().Err())
	default:
		return nil
	}
}

// Stream returns the endpoint's stream of bytes, which is the same on every call.
// Closing it closes the endpoint, after delivering what was written. It also has
// the CloseWrite method of a [net.TCPConn].
func (e *Endpoint) Stream() net.Conn { return stream.Of(e.core()) }

// Shutdown refuses new operations, delivers the messages and RMA that were
// started, and closes the endpoint with its imports, pending ones included.
// If ctx ends first, what is left fails.
func (e *Endpoint) Shutdown(ctx context.Context) error { return e.core().Shutdown(ctx) }

// StartShutdown starts an [Endpoint.Shutdown]. New operations are refused from its
// return on.
func (e *Endpoint) StartShutdown() (Request, error) { return request(e.core().StartShutdown()) }

// Close is Shutdown bounded by the peer timeout. That the peer has gone meanwhile is
// no error of Close; the requests that it affects say so. An endpoint that has failed
// has freed what it held, and needs no Close.
func (e *Endpoint) Close() error { return e.core().Close() }
