package service_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestMain(m *testing.M) {
	child.Main(runClient)
	m.Run()
}

// order is one step of a client. It takes its fields in turn.
type order struct {
	Dial    string
	Hello   []byte
	Connect []byte
	// Tags and Actives are sent, each with the payload of its number and Size.
	Tags    []uint64
	Actives []uint16
	Size    int
	Stream  string
	Close   bool
	// Offer makes a region of that size with Alloc, and one on the heap.
	Offer int
	// Memory stands alone.
	Memory *memoryOrder
}

type answer struct {
	Err      string
	Rejected bool
	Local    string // its end of the connection
	Peer     string
	Keys     [][]byte // of all that it has offered
	Memory   memoryAnswer
}

func payload(number uint64, size int) []byte { return bytes.Repeat([]byte{byte(number)}, size) }

func runClient() error {
	node, err := ucp.NewContext(ucp.Options{Config: gtest.Env(os.Environ()...)})
	if err != nil {
		return err
	}
	c := &clientState{node: node}
	if c.worker, err = node.NewWorker(ucp.WorkerOptions{}); err != nil {
		return err
	}
	err = child.Serve(func(o order) (answer, error) {
		if o.Memory != nil {
			used, err := c.useMemory(node, o.Memory)
			return answer{Memory: used}, err
		}
		if err := c.obey(context.Background(), &o); err != nil {
			return answer{Err: err.Error(), Rejected: errors.Is(err, ucs.ErrRejected)}, nil
		}
		info := c.ep.Info()
		return answer{Local: info.LocalAddr.String(), Peer: info.Peer, Keys: c.keys}, nil
	})
	return errors.Join(err, node.Close())
}

type clientState struct {
	node   *ucp.Context
	worker *ucp.Worker
	ep     *ucp.Endpoint
	keys   [][]byte
	remote *ucp.Remote
}

func (c *clientState) obey(ctx context.Context, o *order) (err error) {
	switch {
	case o.Dial != "":
		c.ep, err = c.worker.DialWith(ctx, o.Dial, ucp.DialOptions{Hello: o.Hello})
	case o.Connect != nil:
		c.ep, err = c.worker.Connect(ctx, o.Connect)
	}
	if err != nil {
		return err
	}
	if o.Offer > 0 {
		shared, noShared := c.node.Alloc(o.Offer, ucp.RemoteRead|ucp.RemoteWrite)
		heap, noHeap := c.node.Register(make([]byte, o.Offer), ucp.RemoteRead|ucp.RemoteWrite)
		if err := errors.Join(noShared, noHeap); err != nil {
			return err
		}
		c.keys = append(c.keys, shared.Export(), heap.Export())
	}
	for _, tag := range o.Tags {
		err = errors.Join(err, c.ep.SendTag(ctx, tag, payload(tag, o.Size)))
	}
	for _, id := range o.Actives {
		err = errors.Join(err, c.ep.SendActive(ctx, id, nil, payload(uint64(id), o.Size)))
	}
	if o.Stream != "" {
		_, failed := c.ep.Stream().Write([]byte(o.Stream))
		err = errors.Join(err, failed)
	}
	if o.Close {
		return errors.Join(err, c.ep.Close())
	}
	return err
}

// client is the test's handle on that process.
type client struct {
	*child.Process[order, answer]
	t *testing.T
}

func startClient(t *testing.T, env ...string) client {
	return client{child.Start[order, answer](t, child.Options{Env: append(env, "UCX_TCP_NETDEVS=lo")}), t}
}

// do is Ask for an order that must succeed.
func (c client) do(o order) answer {
	c.t.Helper()
	a := c.Ask(o)
	require.Empty(c.t, a.Err)
	return a
}

// server is a worker of the test's process, with a listener.
type server struct {
	*gtest.Node
	t        *testing.T
	ctx      context.Context //nolint:containedctx // of the test
	listener *ucp.Listener
	address  string
}

func startServer(t *testing.T, o ucp.Options, listening ucp.ListenOptions) *server {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	s := &server{Node: gtest.NewNode(t, o), t: t, ctx: ctx}
	var err error
	s.listener, err = s.Worker.ListenWith("127.0.0.1:0", listening)
	require.NoError(t, err)
	s.address = s.listener.Addr().String()
	return s
}

func (s *server) accept() *ucp.Endpoint {
	s.t.Helper()
	ep, err := s.listener.Accept(s.ctx)
	require.NoError(s.t, err)
	return ep
}

// join starts a client, and returns it with the server's end.
func (s *server) join(env ...string) (client, *ucp.Endpoint) {
	s.t.Helper()
	c := startClient(s.t, env...)
	c.do(order{Dial: s.address})
	return c, s.accept()
}

func overEachTransport(t *testing.T, test func(t *testing.T, tls string)) {
	for _, name := range []string{"shm", "tcp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, "UCX_TLS="+name)
		})
	}
}
