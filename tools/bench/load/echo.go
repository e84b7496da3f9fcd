package main

import (
	"context"
	"fmt"
	"net"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	loopback    = "127.0.0.1:0"
	requestSize = 128

	overUCP  = "ucp"
	overConn = "conn"
)

// call sends a request and waits for its answer.
type call func() error

// protocol is a way to have requests echoed. Without a worker it uses the kernel's sockets.
type protocol struct {
	// serve starts a server, and returns its address.
	serve func(*ucp.Worker) (net.Addr, error)
	// dial returns calls that may run side by side.
	dial func(w *ucp.Worker, address string, callers int) ([]call, error)
}

func protocolNamed(name string) (protocol, error) {
	switch name {
	case "tag":
		return protocol{serveMessages, dialMessages}, nil
	case "http":
		return protocol{serveHTTP, dialHTTP}, nil
	case "grpc":
		return protocol{serveGRPC, dialGRPC}, nil
	}
	return protocol{}, fmt.Errorf("no protocol %q; use tag, http or grpc", name)
}

// newWorker has the default settings, and a context of its own.
func newWorker() (*ucp.Context, *ucp.Worker, error) {
	node, err := ucp.NewContext(ucp.Options{})
	if err != nil {
		return nil, nil, err
	}
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	return node, worker, err
}

// workerFor returns nil for overConn.
func workerFor(over string) (worker *ucp.Worker, err error) {
	if over == overUCP {
		_, worker, err = newWorker()
	}
	return worker, err
}

func listenStreams(w *ucp.Worker) (net.Listener, error) {
	if w == nil {
		return net.Listen("tcp", loopback)
	}
	listener, err := w.Listen(loopback)
	if err != nil {
		return nil, err
	}
	return listener.Streams(), nil
}

func streamDialer(w *ucp.Worker) func(ctx context.Context, network, address string) (net.Conn, error) {
	if w == nil {
		return new(net.Dialer).DialContext
	}
	return w.DialStream
}

func serveEcho(name, over string) error {
	p, err := protocolNamed(name)
	if err != nil {
		return err
	}
	worker, err := workerFor(over)
	if err != nil {
		return err
	}
	address, err := p.serve(worker)
	if err != nil {
		return err
	}
	return ready(address.String())
}

// client is connected to an echo server in another process.
type client struct {
	server *child
	worker *ucp.Worker // nil over the kernel's sockets
	calls  []call      // one for each caller
}

// over is for the tests whose control is net.Conn.
func (l *load) over() string {
	if l.control {
		return overConn
	}
	return overUCP
}

// connect starts a server, and makes each call once.
func (l *load) connect(name, over string) (*client, error) {
	p, err := protocolNamed(name)
	if err != nil {
		return nil, err
	}
	var c client
	if c.server, err = l.spawn(echoRole, name, over); err != nil {
		return nil, err
	}
	if c.worker, err = workerFor(over); err != nil {
		return nil, err
	}
	if c.calls, err = p.dial(c.worker, c.server.address, l.callers); err != nil {
		return nil, err
	}
	for _, call := range c.calls {
		if err := call(); err != nil {
			return nil, err
		}
	}
	return &c, nil
}
