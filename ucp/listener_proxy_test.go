package ucp_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// proxy forwards connections to a listener. In place of a network that keeps the two workers apart,
// it changes the ports in the server's address.
type proxy struct {
	// port returns the one that the client is to dial. It is given one that refuses.
	port func(refusing int) int
	// firstRelease leaves out what that would not send.
	firstRelease bool
	// flow is locked to keep the client's bytes from the server.
	flow sync.Mutex
	// probed, unless it is nil, is told when the client has sent more than its greeting.
	probed chan struct{}
	drop   context.CancelFunc
}

func refusing(port int) int { return port }

func (p *proxy) start(t *testing.T, to net.Addr) (address string) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	life, drop := context.WithCancel(t.Context())
	p.drop = drop
	context.AfterFunc(life, func() { _ = l.Close() })
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			server, err := net.Dial(to.Network(), to.String())
			if err != nil {
				t.Error(err, client.Close())
				return
			}
			carrying, end := context.WithCancel(life)
			context.AfterFunc(carrying, func() { _, _ = client.Close(), server.Close() })
			running.Go(func() { defer end(); p.up(server, client) })
			running.Go(func() { defer end(); p.down(client, server) })
		}
	})
	return l.Addr().String()
}

func (p *proxy) up(server, client net.Conn) {
	buf := make([]byte, 32<<10)
	for reads, err := 0, error(nil); err == nil; reads++ {
		n, ended := client.Read(buf)
		if reads == 1 && p.probed != nil {
			p.probed <- struct{}{}
		}
		p.flow.Lock()
		_, err = server.Write(buf[:n])
		p.flow.Unlock()
		err = errors.Join(err, ended)
	}
}

func (p *proxy) down(client, server net.Conn) {
	answer, err := wire.ReadFrame(server, wire.MaxNativeFrame)
	if err != nil {
		return
	}
	part, _ := wire.ParseTrailer(answer.Data)
	if address, err := wire.ParseWorkerAddress(part); err == nil {
		invitation := wire.ParseInvitation(answer.Data, part)
		for _, e := range address.Entries {
			if e.Name == wire.NameChecksum("tcp") && p.port != nil {
				binary.BigEndian.PutUint16(e.Interface, uint16(p.port(client.RemoteAddr().(*net.TCPAddr).Port)))
			}
		}
		invitation.Address = address.Encode()
		if answer.Data = invitation.Append(nil); p.firstRelease {
			answer.Data = wire.AppendTrailer(nil, invitation.Address)
		}
	}
	_, _ = io.Copy(client, io.MultiReader(bytes.NewReader(answer.Append(nil)), server)) // until either side ends
}

// join connects a client to a listener through the proxy.
func (p *proxy) join(t *testing.T, client *gtest.Node, l *ucp.Listener) (near, far *ucp.Endpoint) {
	t.Helper()
	near, err := client.Worker.Dial(t.Context(), p.start(t, l.Addr()))
	require.NoError(t, err)
	far, err = l.Accept(t.Context())
	require.NoError(t, err)
	return near, far
}

func isCarried(ep *ucp.Endpoint) bool {
	return strings.Contains(ep.Info().Lanes[0].Path, "the listener's connection")
}

func requireDelivers(t *testing.T, a, b *ucp.Endpoint) {
	t.Helper()
	for _, ends := range [][2]*ucp.Endpoint{{a, b}, {b, a}} {
		sent, got := make([]byte, 1<<20), make([]byte, 1<<20)
		rand.Read(sent)
		send, err := ends[0].StartSendTag(1, sent)
		require.NoError(t, err)
		_, err = ends[1].RecvTag(t.Context(), 1, ucp.ExactMask, got)
		require.NoError(t, errors.Join(err, send.Wait(t.Context())))
		require.True(t, bytes.Equal(sent, got))
	}
}

const onlyTCP = "UCX_TLS=tcp"

func TestTheListenersConnectionIsTheLastPath(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, mute.Close()) }()
	other, err := wire.ParseWorkerAddress(newNode(t, false, onlyTCP).Worker.Address())
	require.NoError(t, err)
	for name, port := range map[string]func(int) int{
		"direct":         nil,
		"refused":        refusing,
		"silent":         func(int) int { return mute.Addr().(*net.TCPAddr).Port },
		"another worker": func(int) int { return int(binary.BigEndian.Uint16(other.Entries[0].Interface)) },
	} {
		t.Run(name, func(t *testing.T) {
			core, logs := observer.New(zap.InfoLevel)
			o := options(false, onlyTCP, "UCX_PEER_TIMEOUT=1h") // which must not be needed
			o.Logger = zap.New(core)
			client, server := gtest.NewNode(t, o), gtest.NewNode(t, o)
			l, _ := listen(t, server)
			near, far := (&proxy{port: port}).join(t, client, l)
			require.NoError(t, l.Close())
			require.Equal(t, port != nil, isCarried(near))
			require.Equal(t, port != nil, isCarried(far))
			requireDelivers(t, near, far)
			require.NoError(t, errors.Join(client.Context.Close(), server.Context.Close()))
			if port != nil {
				require.Equal(t, 2, logs.FilterMessageSnippet("the listener's connection carries").Len())
			}
		})
	}
}

// mixedNode has shm and tcp beside the adapters of a new host.
func mixedNode(t *testing.T, fabric *gtest.Fabric, env ...string) *gtest.Node {
	t.Helper()
	host, o := fabric.NewHost(), options(false, env...)
	o.Transports = []uct.Transport{sm.Shm(), ucp.RDMATransport(host), tcp.New()}
	n := gtest.NewNode(t, o)
	n.Host = host
	return n
}

func TestBetterPathsWinBehindAProxy(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	for transport, nodes := range map[string][2]*gtest.Node{
		"shm":      {newNode(t, false), newNode(t, false)},
		"rc_verbs": {mixedNode(t, fabric, "UCX_TLS=rc_v,tcp"), mixedNode(t, fabric, "UCX_TLS=rc_v,tcp")},
	} {
		l, _ := listen(t, nodes[1])
		p := &proxy{port: refusing}
		near, far := p.join(t, nodes[0], l)
		require.Equal(t, transport, transportsOf(near)[0])
		p.drop()
		requireDelivers(t, near, far)
	}
}

// The server is reached through a second proxy, which holds its connections back until the listener's
// has been probed.
func TestALateDirectPathStillWins(t *testing.T) {
	client, server := newNode(t, false, onlyTCP), newNode(t, false, onlyTCP)
	own, err := wire.ParseWorkerAddress(server.Worker.Address())
	require.NoError(t, err)
	direct := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(binary.BigEndian.Uint16(own.Entries[0].Interface))}
	late, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, late.Close()) }()
	p := &proxy{port: func(int) int { return late.Addr().(*net.TCPAddr).Port }, probed: make(chan struct{}, 1)}
	l, _ := listen(t, server)
	dial, err := client.Worker.StartDial(p.start(t, l.Addr()))
	require.NoError(t, err)
	<-p.probed
	from, err1 := late.Accept()
	to, err2 := net.Dial("tcp", direct.String())
	require.NoError(t, errors.Join(err1, err2))
	go func() { _, _ = io.Copy(to, from); _ = to.Close() }()
	go func() { _, _ = io.Copy(from, to); _ = from.Close() }()

	near, err1 := dial.Wait(t.Context())
	far, err2 := l.Accept(t.Context())
	require.NoError(t, errors.Join(err1, err2))
	require.False(t, isCarried(near))
	p.drop()
	requireDelivers(t, near, far)
}

func TestAUnixSocketBehindAProxy(t *testing.T) {
	l := listenUnix(t, newNode(t, false, onlyTCP))
	near, far := (&proxy{port: refusing}).join(t, newNode(t, false), l)
	require.Contains(t, far.Info().Lanes[0].Path, "over a Unix socket")
	requireDelivers(t, near, far)
}

func TestRMAOverTheListenersConnectionIsEmulated(t *testing.T) {
	for _, emulate := range []bool{false, true} {
		nodes := [2]*gtest.Node{newNode(t, emulate, onlyTCP), newNode(t, emulate, onlyTCP)}
		l, _ := listen(t, nodes[1])
		near, far := (&proxy{port: refusing}).join(t, nodes[0], l)
		for i, ep := range []*ucp.Endpoint{near, far} {
			mem := nodes[1-i].Alloc(1, readWrite)
			err := nodes[i].Import(ep, mem).Put(t.Context(), 0, []byte{7})
			if emulate {
				require.NoError(t, err)
				require.Equal(t, []byte{7}, mem.Bytes())
			} else {
				require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
				require.Regexp(t, "^.*only the listener's connection leads to the peer", err.Error())
			}
		}
	}
}

func TestHowACarriedEndpointEnds(t *testing.T) {
	client := newNode(t, false, onlyTCP)
	l, _ := listen(t, newNode(t, false, onlyTCP))
	p := &proxy{port: refusing}
	near, far := p.join(t, client, l)
	require.NoError(t, near.SendTag(t.Context(), 1, nil))
	require.NoError(t, near.Shutdown(t.Context()))
	<-far.Done()
	_, err := far.RecvTag(t.Context(), 1, ucp.ExactMask, nil)
	require.NoError(t, err)
	require.ErrorIs(t, far.Err(), ucs.ErrPeerClosed)

	p = &proxy{port: refusing}
	near, far = p.join(t, client, l)
	p.flow.Lock()
	require.NoError(t, near.SendTag(t.Context(), 1, nil))
	shutdown, err := near.StartShutdown()
	require.NoError(t, err)
	assert.Never(t, shutdown.Ready, 50*time.Millisecond, time.Millisecond, "only the proxy has the message")
	p.drop()
	<-far.Done()
	p.flow.Unlock()
	for _, err := range []error{shutdown.Wait(t.Context()), far.Err()} {
		require.ErrorIs(t, err, ucs.ErrPeerFailed)
		require.NotErrorIs(t, err, ucs.ErrPeerClosed)
		require.ErrorContains(t, err, "the peer or a proxy has ended the listener's connection")
	}
}

func TestAProxyThatStallsTimesAShutdownOut(t *testing.T) {
	l, _ := listen(t, newNode(t, false, onlyTCP))
	clock, o := gtest.NewClock(), options(false, onlyTCP)
	o.Clock = clock
	p := &proxy{port: refusing}
	near, _ := p.join(t, gtest.NewNode(t, o), l)
	p.flow.Lock()
	defer p.flow.Unlock()
	require.NoError(t, near.SendTag(t.Context(), 1, nil))
	shutdown, err := near.StartShutdown()
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		clock.Advance(time.Second)
		return shutdown.Ready()
	}, 20*time.Second, time.Millisecond)
	require.ErrorIs(t, shutdown.Wait(t.Context()), ucs.ErrTimeout)
}

func TestAProxyOpensNoOtherDoor(t *testing.T) {
	node := func(secret, tls string) *gtest.Node {
		return gtest.NewNode(t, ucp.Options{Secret: []byte(secret), Config: gtest.Env("UCX_TLS=" + tls)})
	}
	for _, c := range []struct {
		client, server, secret, hello string
		firstRelease                  bool
		status                        error
		text                          string
	}{
		{"tcp", "tcp", "wrong", "", false, ucs.ErrRejected, "Options.Secret"},
		{"tcp", "tcp", "right", "guest", false, ucs.ErrRejected, "no guests"},
		{"sm", "tcp", "right", "", false, ucs.ErrUnreachable, "allow tcp in UCX_TLS on this side"},
		{"tcp", "sm", "right", "", false, ucs.ErrUnreachable, "allow tcp in UCX_TLS on the server"},
		{"self", "sm", "right", "", false, ucs.ErrUnreachable, "allow tcp in UCX_TLS on both sides"},
		{"tcp", "tcp", "right", "", true, ucs.ErrUnreachable, "a later release"},
	} {
		server := node("right", c.server)
		l, err := server.Worker.ListenWith("127.0.0.1:0", ucp.ListenOptions{Admit: func(_ context.Context, c ucp.Client) (any, error) {
			if len(c.Hello) > 0 {
				return nil, errors.New("no guests")
			}
			return nil, nil
		}})
		require.NoError(t, err)
		address := (&proxy{port: refusing, firstRelease: c.firstRelease}).start(t, l.Addr())
		_, err = node(c.secret, c.client).Worker.DialWith(t.Context(), address, ucp.DialOptions{Hello: []byte(c.hello)})
		require.ErrorIs(t, err, c.status)
		require.ErrorContains(t, err, c.text)
		require.Empty(t, server.Worker.Endpoints())
	}
}
