package ucp

import (
	"context"
	"net"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/listener"
)

// Listener takes connections from [Worker.Dial], and from C UCX's clients if
// [Options.AllowCPeers] is set.
type Listener listener.Listener

func (l *Listener) internal() *listener.Listener { return (*listener.Listener)(l) }

// Listen opens a TCP port, at an address as for [net.Listen]. The port introduces
// the workers: their data takes the best lanes between them, and the connection
// itself only if there is no other way, as through a proxy. Unless
// [Options.Secret] is set, whoever reaches the port may connect.
//
// "unix:/path" and "unix:@abstract" open a Unix socket, whose clients get shared
// memory whatever their namespaces and users. Listen replaces a socket file on
// which nobody listens. The file has the permissions that the umask leaves, until
// [os.Chmod] changes them, and a client needs to write to it.
//
// The address binds only this port. To keep the worker itself off a network, leave
// that out with UCX_TLS or UCX_NET_DEVICES.
func (w *Worker) Listen(address string) (*Listener, error) {
	return w.ListenWith(address, ListenOptions{})
}

// ListenOptions configure a [Listener].
type ListenOptions struct {
	// Admit, if not nil, sees each client before it gets an endpoint, and before it has proved
	// [Options.Secret]. An error refuses the client, whose Dial gives ucs.ErrRejected with the
	// first 200 bytes of that error's text. Otherwise value becomes its [Endpoint.Value].
	//
	// Admit runs in a goroutine for each client, and must return soon after ctx has ended, at
	// the peer timeout or with the listener. The client is then dropped, and not refused.
	Admit func(ctx context.Context, client Client) (value any, err error)
}

// Client is what a listener knows of one that dials it.
type Client struct {
	Addr  net.Addr
	Hello []byte // of its [DialOptions]
	// Process is whoever has connected to a Unix socket. At a TCP port it is nil unless
	// the client is in our network namespace, and has dialed the listener itself.
	Process *Process
}

// Process is who a client is, as the kernel gives it in our namespaces. PID is 0 if the
// process is not in ours.
type Process struct{ PID, UID, GID int }

// ListenWith is [Worker.Listen] with options.
func (w *Worker) ListenWith(address string, o ListenOptions) (*Listener, error) {
	var admit listener.Admit
	if o.Admit != nil {
		admit = func(ctx context.Context, c listener.Client) (any, error) {
			return o.Admit(ctx, Client{c.Addr, c.Hello, (*Process)(c.Process)})
		}
	}
	l, err := w.node.Listeners.Listen(address, admit)
	return (*Listener)(l), err
}

// Addr returns a [net.TCPAddr] or a [net.UnixAddr]. [Worker.Dial] takes its text.
func (l *Listener) Addr() net.Addr { return l.internal().Addr() }

// Accept returns the next endpoint that was admitted. Like a TCP connection, it
// may have been closed by the peer meanwhile.
func (l *Listener) Accept(ctx context.Context) (*Endpoint, error) {
	e, err := l.internal().Accept(ctx)
	return (*Endpoint)(e), err
}

// StartAccept starts a [Listener.Accept]. Several that are pending get their
// endpoints in any order.
func (l *Listener) StartAccept() (Future[*Endpoint], error) {
	return future[*Endpoint](l.internal().StartAccept())
}

// Streams returns the listener as one whose Accept gives each [Endpoint.Stream].
func (l *Listener) Streams() net.Listener { return l.internal().Streams() }

// Close closes the port, and the connections that Accept has not returned. It
// removes the file of a Unix socket.
func (l *Listener) Close() (err error) { return l.internal().Close() }

// Dial makes a new endpoint to the [Listener] at an address such as "host:port"
// or "unix:/path", or to one of C UCX if [Options.AllowCPeers] is set.
//
// If the port or file cannot be reached, which may pass, the error wraps a [net.OpError]
// beside ucs.ErrUnreachable. If the workers have no transport in common, it does not.
func (w *Worker) Dial(ctx context.Context, address string) (*Endpoint, error) {
	return w.DialWith(ctx, address, DialOptions{})
}

// DialOptions configure one [Worker.DialWith].
type DialOptions struct {
	// Hello is up to 1 KiB for the listener's [ListenOptions.Admit]. It is not encrypted.
	Hello []byte
}

// DialWith is [Worker.Dial] with options.
func (w *Worker) DialWith(ctx context.Context, address string, o DialOptions) (*Endpoint, error) {
	e, err := w.node.Listeners.Dial(ctx, address, o.Hello)
	return (*Endpoint)(e), err
}

// StartDial starts a [Worker.Dial].
func (w *Worker) StartDial(address string) (Future[*Endpoint], error) {
	return future[*Endpoint](w.node.Core.StartCall("dial", func(ctx context.Context) (*core.Endpoint, error) {
		return w.node.Listeners.Dial(ctx, address, nil)
	}))
}

// DialStream is [Worker.Dial] and [Endpoint.Stream], in the shape of
// [net.Dialer.DialContext]. It ignores the network.
func (w *Worker) DialStream(ctx context.Context, _, address string) (net.Conn, error) {
	e, err := w.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return e.Stream(), nil
}
