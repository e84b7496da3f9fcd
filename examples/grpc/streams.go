package main

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/ucxgo/ucxgo/ucp"
)

// newClient returns a client whose connection is an endpoint of worker.
func newClient(worker *ucp.Worker, address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return worker.DialStream(ctx, "", address)
	}
	return grpc.NewClient("passthrough:///"+address, append(options, grpc.WithContextDialer(dial))...)
}

// gRPC shows a handler its connection's addresses, and not the connection. So the endpoint goes
// with the remote address. A server that needs no endpoints serves Listener.Streams as it is.

type endpointListener struct{ net.Listener }

func (l endpointListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return endpointConn{conn}, nil
}

type endpointConn struct{ net.Conn }

func (c endpointConn) RemoteAddr() net.Addr {
	return endpointAddr{c.Conn.RemoteAddr(), ucp.EndpointOf(c.Conn)}
}

type endpointAddr struct {
	net.Addr
	endpoint *ucp.Endpoint
}

// endpointOf takes the context of a handler whose server has an endpointListener.
func endpointOf(ctx context.Context) *ucp.Endpoint {
	caller, _ := peer.FromContext(ctx)
	return caller.Addr.(endpointAddr).endpoint
}
