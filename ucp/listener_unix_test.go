package ucp_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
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
)

// listenUnix uses a relative path, which is short whatever the test's folder.
func listenUnix(t *testing.T, n *gtest.Node) *ucp.Listener {
	t.Helper()
	t.Chdir(t.TempDir())
	l, err := n.Worker.Listen("unix:a.sock")
	require.NoError(t, err)
	return l
}

func transportsOf(ep *ucp.Endpoint) (names []string) {
	for _, lane := range ep.Info().Lanes {
		names = append(names, lane.Transport)
	}
	return names
}

func TestStreamsOverAUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	o := ucp.Options{AllowCPeers: true}
	client, server := gtest.NewNode(t, o), gtest.NewNode(t, o)
	for _, address := range []string{"unix:a.sock", fmt.Sprintf("unix:@ucxgo-test-%x", wire.RandomID())} {
		l, err := server.Worker.ListenWith(address, ucp.ListenOptions{Admit: func(_ context.Context, c ucp.Client) (any, error) { return c.Process, nil }})
		require.NoError(t, err)
		require.IsType(t, new(net.UnixAddr), l.Addr())
		near, err := client.Worker.DialStream(t.Context(), l.Addr().Network(), l.Addr().String())
		require.NoError(t, err)
		far, err := l.Streams().Accept()
		require.NoError(t, err)
		require.NoError(t, l.Close())
		require.Equal(t, l.Addr(), near.RemoteAddr())
		require.Equal(t, []string{"shm", "cma"}, transportsOf(ucp.EndpointOf(far)))
		require.Equal(t, &ucp.Process{PID: os.Getpid(), UID: os.Geteuid(), GID: os.Getegid()}, ucp.EndpointOf(far).Value())

		_, err = io.WriteString(near, "hello")
		require.NoError(t, err)
		require.NoError(t, near.Close())
		got, err := io.ReadAll(far)
		require.NoError(t, err)
		require.Equal(t, "hello", string(got))

		_, err = client.Worker.Dial(t.Context(), address)
		require.ErrorIs(t, err, ucs.ErrUnreachable)
		require.ErrorAs(t, err, new(*net.OpError))
	}
	_, err := client.Worker.Dial(t.Context(), "unix:/"+strings.Repeat("x", 200))
	require.ErrorIs(t, err, ucs.ErrInvalid)
	_, err = server.Worker.Listen("unix:no/folder")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestTheLogNamesAUnixClientByItsProcess(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	server := gtest.NewNode(t, ucp.Options{Logger: zap.New(core)})
	dialAndAccept(t, newNode(t, false), listenUnix(t, server))
	require.NoError(t, server.Worker.Close())
	named := logs.FilterField(zap.String("address", fmt.Sprintf("pid %d, uid %d", os.Getpid(), os.Geteuid())))
	require.Equal(t, 2, named.FilterMessageSnippet("endpoint").Len(), logs.All())
}

func leaveStaleSocket(t *testing.T, path string) {
	t.Helper()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	l.SetUnlinkOnClose(false)
	require.NoError(t, l.Close())
}

func TestAListenerRemovesOnlyItsOwnAndStaleSockets(t *testing.T) {
	client, server := newNode(t, false), newNode(t, false)
	first := listenUnix(t, server)
	leaveStaleSocket(t, "stale")
	require.NoError(t, os.WriteFile("file", nil, 0o600))
	require.NoError(t, os.Symlink("stale", "link"))
	for path, why := range map[string]string{"a.sock": "a server is listening", "file": "not a socket", "link": "not a socket"} {
		_, err := server.Worker.Listen("unix:./" + path)
		require.ErrorIs(t, err, syscall.EADDRINUSE)
		require.ErrorContains(t, err, why)
		require.FileExists(t, path)
	}
	_, err := client.Worker.Dial(t.Context(), "unix:./stale")
	require.ErrorIs(t, err, ucs.ErrUnreachable)

	var racers sync.WaitGroup
	var winners atomic.Int32
	for range 4 {
		racers.Go(func() {
			if _, err := server.Worker.Listen("unix:./stale"); err == nil {
				winners.Add(1)
			}
		})
	}
	racers.Wait()
	require.EqualValues(t, 1, winners.Load())
	_, err = client.Worker.Dial(t.Context(), "unix:./stale")
	require.NoError(t, err)

	require.NoError(t, os.Remove("a.sock"))
	second, err := server.Worker.Listen("unix:a.sock")
	require.NoError(t, err)
	require.NoError(t, first.Close())
	dialAndAccept(t, client, second)

	here, err := os.Getwd()
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	require.NoError(t, server.Worker.Close())
	require.NoFileExists(t, here+"/a.sock")
	require.NoFileExists(t, here+"/stale")
}

func TestManyClientsAtOnceGetSharedMemory(t *testing.T) {
	client := newNode(t, false)
	l := listenUnix(t, newNode(t, false))
	var clients sync.WaitGroup
	for range 150 {
		clients.Go(func() {
			if ep, err := client.Worker.Dial(t.Context(), l.Addr().String()); assert.NoError(t, err) {
				assert.Equal(t, []string{"shm", "cma"}, transportsOf(ep))
			}
		})
	}
	clients.Wait()
}

func TestAUnixSocketWithoutSharedMemory(t *testing.T) {
	l := listenUnix(t, newNode(t, false, "UCX_TLS=tcp"))
	near, _ := dialAndAccept(t, newNode(t, false), l)
	require.Equal(t, []string{"tcp"}, transportsOf(near))
	require.False(t, isCarried(near))
	_, err := newNode(t, false, "UCX_TLS=sm").Worker.Dial(t.Context(), l.Addr().String())
	require.ErrorIs(t, err, ucs.ErrUnreachable)
	require.ErrorContains(t, err, "the peer does not offer cma, shm")
}

// Without tcp, and with the port down, a repair has only the lane of shm to go by.
func TestRDMABesideSharedMemoryFromAUnixSocket(t *testing.T) {
	fabric, env := gtest.NewFabric(t, ibmock.RoCEHost()), []string{"UCX_TLS=posix,rc_v", "UCX_PEER_TIMEOUT=2s"}
	client, server := mixedNode(t, fabric, env...), mixedNode(t, fabric, env...)
	near, far := dialAndAccept(t, client, listenUnix(t, server))
	mem := server.Register(make([]byte, 8), readWrite)
	has := func(want string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.Equal(t, want, fmt.Sprint(transportsOf(near)))
			assert.Equal(t, want, fmt.Sprint(transportsOf(far)))
		}, 20*time.Second, time.Millisecond)
		requireDelivers(t, near, far)
	}
	has("[shm rc_verbs]")
	remote := client.Import(near, mem)
	require.NoError(t, remote.Put(t.Context(), 0, []byte{1}))

	devices, err := client.Host.Devices()
	require.NoError(t, err)
	require.NoError(t, client.Host.PortDown(devices[0], 1))
	has("[shm]")
	require.NoError(t, client.Host.PortUp(devices[0], 1))
	has("[shm rc_verbs]")
	require.NoError(t, remote.Put(t.Context(), 0, []byte{2}))
}

func TestAClientThatPassesGarbageIsDropped(t *testing.T) {
	l := listenUnix(t, gtest.NewNode(t, ucp.Options{AllowCPeers: true}))
	greet := func(data []byte) (*net.UnixConn, wire.Frame) {
		conn, err := net.DialUnix("unix", nil, l.Addr().(*net.UnixAddr))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
		_, err = conn.Write(wire.Frame{Data: data}.Append(nil))
		require.NoError(t, err)
		answer, err := wire.ReadFrame(conn, wire.MaxNativeFrame)
		require.NoError(t, err)
		return conn, answer
	}
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer func() { require.NoError(t, r.Close()) }()
	flood, _ := greet(wire.AppendTrailer(nil, new(wire.ClientTrailer).Append(nil)))
	for entry := range 64 {
		_, _, _ = flood.WriteMsgUnix([]byte{wire.PassedMark | byte(entry)}, syscall.UnixRights(int(w.Fd()), int(w.Fd())), nil) // until it is dropped
	}
	requireDropped(t, flood)
	require.NoError(t, w.Close())
	require.NoError(t, r.SetDeadline(time.Now().Add(time.Minute)))
	_, err = r.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "the listener keeps a descriptor")

	garbled, _ := greet(wire.AppendTrailer(nil, (&wire.ClientTrailer{Nonce: wire.Nonce{1}}).Append(nil)))
	_, err = io.WriteString(garbled, "GET / HTTP/1.1\r\n\r\n")
	require.NoError(t, err)
	requireDropped(t, garbled)

	_, answer := greet((&wire.Greeting{Endpoint: 1, Lane: &wire.Entry{
		Name: wire.NameChecksum("tcp"), Interface: make([]byte, 2), Endpoints: []wire.LaneAddress{{Lane: 1, Address: make([]byte, 10)}},
	}}).Append(nil))
	require.True(t, answer.Rejected, "C needs a port")
	dialAndAccept(t, newNode(t, false), l)
}
