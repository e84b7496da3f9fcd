package ucp_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

func listen(t *testing.T, n *gtest.Node) (l *ucp.Listener, address string) {
	t.Helper()
	l, err := n.Worker.Listen("127.0.0.1:0")
	require.NoError(t, err)
	return l, l.Addr().String()
}

func dialAndAccept(t *testing.T, client *gtest.Node, l *ucp.Listener) (near, far *ucp.Endpoint) {
	t.Helper()
	near, err := client.Worker.Dial(t.Context(), l.Addr().String())
	require.NoError(t, err)
	far, err = l.Accept(t.Context())
	require.NoError(t, err)
	return near, far
}

// rawClient sends data to a listener, by hand.
func rawClient(t *testing.T, address string, data []byte) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	_, err = socket.Write(data)
	require.NoError(t, err)
	return socket
}

func requireDropped(t *testing.T, socket net.Conn) {
	t.Helper()
	n, err := socket.Read(make([]byte, 1))
	require.Zero(t, n)
	var timeout net.Error
	require.False(t, errors.As(err, &timeout) && timeout.Timeout(), "the listener has kept the connection")
}

func TestDialEndsUpOnTheBestLanes(t *testing.T) {
	fabric, o := gtest.NewFabric(t, ibmock.RoCEHost()), options(false, "UCX_TLS=rc_v")
	for transport, nodes := range map[string][2]*gtest.Node{
		"shm":      {newNode(t, false), newNode(t, false)},
		"rc_verbs": {fabric.NewNode(o), fabric.NewNode(o)},
	} {
		l, address := listen(t, nodes[1])
		near, far := dialAndAccept(t, nodes[0], l)
		require.Equal(t, address, near.Stream().RemoteAddr().String())
		require.Equal(t, near.Stream().LocalAddr().String(), far.Stream().RemoteAddr().String())
		for i, ep := range []*ucp.Endpoint{near, far} {
			mem := nodes[1-i].Alloc(8, readWrite)
			remote := nodes[i].Import(ep, mem)
			path, err := remote.Explain(ucp.OpPut, []byte{1})
			require.NoError(t, err)
			require.Contains(t, fmt.Sprint(path), transport)
			require.NoError(t, ep.SendActive(t.Context(), 1, nil, nil))
			m, err := nodes[1-i].Worker.RecvActive(t.Context(), 1, nil, nil)
			require.NoError(t, err)
			require.Same(t, []*ucp.Endpoint{far, near}[i], m.From)
		}
	}
}

func TestAListenerNeedsTheSecretProved(t *testing.T) {
	node := func(secret string) *gtest.Node { return gtest.NewNode(t, ucp.Options{Secret: []byte(secret)}) }
	l, address := listen(t, node("right"))
	for _, secret := range []string{"", "wrong"} {
		_, err := node(secret).Worker.Dial(t.Context(), address)
		require.ErrorIs(t, err, ucs.ErrRejected)
		require.ErrorContains(t, err, "Options.Secret")
	}
	near, far := dialAndAccept(t, node("right"), l)
	require.Equal(t, near.Stream().LocalAddr().String(), far.Stream().RemoteAddr().String())
}

func TestAListenerGivesOutNoToken(t *testing.T) {
	server := newNode(t, false)
	_, address := listen(t, server)
	greeting := wire.Frame{Data: wire.AppendTrailer(nil, make([]byte, len(wire.Nonce{})))}.Append(nil)
	answer, err := wire.ReadFrame(rawClient(t, address, greeting), wire.MaxNativeFrame)
	require.NoError(t, err)
	own, err := wire.ParseWorkerAddress(server.Worker.Address())
	require.NoError(t, err)
	require.False(t, bytes.Contains(answer.Data, own.Token[:]))

	ticketed, ok := wire.ParseTrailer(answer.Data)
	require.True(t, ok)
	_, err = newNode(t, false).Worker.Connect(t.Context(), ticketed)
	require.ErrorIs(t, err, ucs.ErrRejected, "the ticket is good for its own wireup only")
	answer, err = wire.ReadFrame(rawClient(t, address, greeting), wire.MaxNativeFrame)
	require.NoError(t, err)
	require.True(t, answer.Rejected, "the nonce is in use")
}

func TestGarbageDropsOneConnection(t *testing.T) {
	l, address := listen(t, newNode(t, false, "UCX_LISTENER_BACKLOG=1"))
	for _, garbage := range [][]byte{
		[]byte("GET / HTTP/1.1\r\n\r\n"),
		wire.Frame{}.Append(nil),
		wire.Frame{Data: bytes.Repeat([]byte{0xee}, 100)}.Append(nil),
		wire.Frame{Data: make([]byte, wire.MaxFrame+1)}.Append(nil),
	} {
		requireDropped(t, rawClient(t, address, garbage))
	}
	dialAndAccept(t, newNode(t, false), l)
}

func TestCNeedsAllowCPeers(t *testing.T) {
	node := newNode(t, false)
	_, address := listen(t, node)
	greeting := wire.Greeting{Endpoint: 1, Lane: &wire.Entry{
		Name: wire.NameChecksum("tcp"), Interface: make([]byte, 2),
		Endpoints: []wire.LaneAddress{{Lane: 1, Address: make([]byte, 10)}},
	}}
	answer, err := wire.ReadFrame(rawClient(t, address, wire.Frame{Data: greeting.Append(nil)}.Append(nil)), 0)
	require.NoError(t, err)
	require.True(t, answer.Rejected)
}

func TestWorkersThatAllowCStillKnowEachOther(t *testing.T) {
	o := ucp.Options{AllowCPeers: true}
	l, _ := listen(t, gtest.NewNode(t, o))
	near, _ := dialAndAccept(t, gtest.NewNode(t, o), l)
	path, err := near.ExplainSend(nil)
	require.NoError(t, err)
	require.Contains(t, path.Lanes[0], "shm/")
}

func TestSilenceTimesOut(t *testing.T) {
	node := newNode(t, false, "UCX_PEER_TIMEOUT=100ms")
	_, address := listen(t, node)
	requireDropped(t, rawClient(t, address, nil))

	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, err = node.Worker.Dial(t.Context(), mute.Addr().String())
	require.ErrorIs(t, err, ucs.ErrTimeout)
	require.NoError(t, mute.Close())
	_, err = node.Worker.Dial(t.Context(), "no port")
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func TestAFullBacklogHoldsClientsBack(t *testing.T) {
	client := newNode(t, false)
	l, address := listen(t, newNode(t, false, "UCX_LISTENER_BACKLOG=1"))
	first, err := client.Worker.Dial(t.Context(), address)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = client.Worker.Dial(ctx, address)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	_, err = first.Stream().Write([]byte("early"))
	require.NoError(t, err)
	require.NoError(t, first.Stream().Close())
	far, err := l.Streams().Accept()
	require.NoError(t, err)
	got, err := io.ReadAll(far)
	require.NoError(t, err)
	require.Equal(t, "early", string(got), "what came before Accept is kept")
	dialAndAccept(t, client, l)
}

func TestClosingAListener(t *testing.T) {
	client, server := newNode(t, false), newNode(t, false)
	l, address := listen(t, server)
	near, _ := dialAndAccept(t, client, l)
	silent := rawClient(t, address, nil)
	waiting, err := client.Worker.Dial(t.Context(), address)
	require.NoError(t, err)
	require.NoError(t, l.Close())
	<-waiting.Done()
	requireDropped(t, silent)
	require.NoError(t, near.SendTag(t.Context(), 1, nil))
	_, err = server.Worker.RecvTag(t.Context(), 1, ucp.ExactMask, nil)
	require.NoError(t, err, "accepted endpoints live on")
	_, err = l.Streams().Accept()
	require.ErrorIs(t, err, net.ErrClosed)

	l, address = listen(t, server)
	_, err = client.Worker.Listen(address)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	require.NoError(t, server.Worker.Close())
	_, err = l.Accept(t.Context())
	require.ErrorIs(t, err, ucs.ErrClosed)
	_, err = server.Worker.Listen("127.0.0.1:0")
	require.ErrorIs(t, err, ucs.ErrClosed)
}

func TestHTTPOverStreams(t *testing.T) {
	l, address := listen(t, newNode(t, false))
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		_, err = w.Write(body)
		assert.NoError(t, err)
	})}
	served := make(chan error)
	go func() { served <- server.Serve(l.Streams()) }()

	worker := newNode(t, false).Worker
	client := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ep, err := worker.Dial(ctx, address)
			if err != nil {
				return nil, err
			}
			return ep.Stream(), nil
		},
	}}
	echo := func(size int) error {
		sent := make([]byte, size)
		rand.Read(sent)
		response, err := client.Post("http://"+address, "", bytes.NewReader(sent))
		if err != nil {
			return err
		}
		got, err := io.ReadAll(response.Body)
		assert.True(t, bytes.Equal(sent, got))
		return errors.Join(err, response.Body.Close())
	}
	outcomes := make(chan error, 4)
	for range cap(outcomes) {
		go func() { outcomes <- errors.Join(echo(0), echo(1), echo(5000), echo(3<<20), echo(1)) }()
	}
	for range cap(outcomes) {
		require.NoError(t, <-outcomes)
	}
	client.CloseIdleConnections()
	require.NoError(t, server.Shutdown(t.Context()))
	require.ErrorIs(t, <-served, http.ErrServerClosed)
}

func TestClientsThatBeginNoWireupKeepNobodyOut(t *testing.T) {
	l, address := listen(t, newNode(t, false, "UCX_LISTENER_BACKLOG=1", "UCX_PEER_TIMEOUT=1s"))
	greeting := wire.Frame{Data: wire.AppendTrailer(nil, new(wire.ClientTrailer).Append(nil))}.Append(nil)
	stalled := rawClient(t, address, greeting)
	_, err := wire.ReadFrame(stalled, wire.MaxNativeFrame)
	require.NoError(t, err)
	dialAndAccept(t, newNode(t, false), l) // which the listener would drop after 1 s, and the other after 2
	requireDropped(t, stalled)
}
