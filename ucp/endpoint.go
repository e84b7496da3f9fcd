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

// Err says why Done was closed, and is nil before. It matches ucs.ErrPeerClosed if the peer
// has closed the endpoint in order.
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

// EndpointOf returns the endpoint whose [Endpoint.Stream] conn is, or nil. It sees through
// wrappers that have the NetConn method of crypto/tls's.
func EndpointOf(conn net.Conn) *Endpoint {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return EndpointOf(wrapper.NetConn())
	}
	return (*Endpoint)(stream.EndpointOf(conn))
}

// Value returns the program's value for the endpoint, which is nil at first unless
// [ListenOptions.Admit] has given one.
func (e *Endpoint) Value() any { return e.core().Value() }

// SetValue replaces [Endpoint.Value].
func (e *Endpoint) SetValue(value any) { e.core().SetValue(value) }

// EndpointInfo describes an endpoint. Later releases may add fields.
type EndpointInfo struct {
	// Peer is the id of the peer's worker, as logs and errors give it. The peer chooses it, so
	// it proves nothing; know a client by [ListenOptions.Admit].
	Peer string
	// The addresses are those of the connection to a listener, or else the workers' ids.
	LocalAddr, RemoteAddr net.Addr
	// Lanes change in a repair, and are none once the endpoint has ended.
	Lanes []Lane
}

// Lane is one transport's connection within an endpoint.
type Lane struct {
	Transport, Device string
	// Path is the transport's own words for the two ends, such as IP addresses. It may be empty.
	Path string
	// Messages is set for the lane that carries them.
	Messages bool
}

// Info describes the endpoint as it is now.
func (e *Endpoint) Info() EndpointInfo {
	ce := e.core()
	ce.Worker().Lock()
	defer ce.Worker().UnlockUnchanged()
	info := EndpointInfo{Peer: ce.PeerName()}
	info.LocalAddr, info.RemoteAddr = ce.Addrs()
	for _, l := range ce.DescribeLanes() {
		info.Lanes = append(info.Lanes, Lane(l))
	}
	return info
}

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
