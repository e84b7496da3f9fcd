package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func TestMain(m *testing.M) {
	if os.Getenv("GRPC_TEST_AS_PROGRAM") != "" {
		main()
	} else {
		m.Run()
	}
}

// site is a server in another process, and a client of it.
type site struct {
	ctx       context.Context
	env       []string
	server    *exec.Cmd
	address   string
	worker    *ucp.Worker
	client    *grpc.ClientConn
	transport string
	security  string // as gRPC names it
}

func (s *site) program(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, "/proc/self/exe", args...)
	cmd.Env = append([]string{"GRPC_TEST_AS_PROGRAM=y", "GORACE=atexit_sleep_ms=0"}, s.env...)
	return cmd
}

func onEachSite(t *testing.T, test func(*testing.T, *site)) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, security := range []string{"insecure", "tls"} {
			t.Run(transport+"/"+security, func(t *testing.T) {
				t.Parallel()
				test(t, newSite(t, transport, security))
			})
		}
	}
}

func newSite(t *testing.T, transport, security string) *site {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := &site{ctx: ctx, transport: transport, security: security, env: []string{"UCX_TLS=" + transport, "UCX_NET_DEVICES=lo"}}
	trust := insecure.NewCredentials()
	if security == "tls" {
		trust = s.certify(t)
	}
	s.server = s.program("serve", "127.0.0.1:0")
	s.server.Stderr = t.Output()
	stdout, err := s.server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.server.Start())
	t.Cleanup(func() { cancel(); _ = s.server.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	s.address = strings.TrimSpace(strings.TrimPrefix(line, "serving at "))

	node, err := ucp.NewContext(ucp.Options{Config: config.Options{Environ: s.env, Files: []string{}}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	s.worker, err = node.NewWorker(ucp.WorkerOptions{})
	require.NoError(t, err)
	s.client, err = newClient(s.worker, s.address, grpc.WithTransportCredentials(trust))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.client.Close()) })
	return s
}

// certify gives the programs a certificate, and returns credentials that trust it.
func (s *site) certify(t *testing.T) credentials.TransportCredentials {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "server.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, both, 0o600))
	s.env = append(s.env, "GRPC_CERT="+file, "GRPC_KEY="+file)
	trust, err := credentials.NewClientTLSFromFile(file, "")
	require.NoError(t, err)
	return trust
}

// startEcho returns a call that the server has begun to answer.
func (s *site) startEcho(t *testing.T) grpc.ClientStream {
	stream, err := s.client.NewStream(s.ctx, &service.Streams[0], "/example/Echo")
	require.NoError(t, err)
	requireEchoes(t, stream, false, 1)
	return stream
}

// requireEchoes sends without waiting for the answers. If last is set, it ends the call.
func requireEchoes(t *testing.T, stream grpc.ClientStream, last bool, sizes ...int) {
	sent := make(chan []byte, len(sizes))
	var sending sync.WaitGroup
	sending.Go(func() {
		defer close(sent)
		for _, size := range sizes {
			data := make([]byte, size)
			rand.Read(data)
			sent <- data
			if stream.SendMsg(wrapperspb.Bytes(data)) != nil {
				return // and RecvMsg says why
			}
		}
		if last {
			assert.NoError(t, stream.CloseSend())
		}
	})
	defer sending.Wait()
	var m wrapperspb.BytesValue
	for data := range sent {
		require.NoError(t, stream.RecvMsg(&m))
		require.True(t, bytes.Equal(data, m.Value), "%d bytes came back as %d others", len(data), len(m.Value))
	}
	if last {
		require.ErrorIs(t, stream.RecvMsg(&m), io.EOF)
	}
}

func TestUnaryCallsFindTheirEndpoint(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		var running sync.WaitGroup
		for i := range 8 {
			running.Go(func() {
				for j := range 8 {
					var server peer.Peer
					answer, err := callGreet(s.ctx, s.client, fmt.Sprint(i, j), grpc.Peer(&server))
					if assert.NoError(t, err) {
						assert.Equal(t, fmt.Sprintf("hello %d %d, over %s", i, j, s.transport), answer)
						assert.Equal(t, s.security, server.AuthInfo.AuthType())
					}
				}
			})
		}
		running.Wait()
		require.Len(t, s.worker.Endpoints(), 1)

		out, err := s.program("greet", s.address).Output()
		require.NoError(t, err)
		require.Equal(t, "hello world, over "+s.transport+"\n", string(out))
	})
}

func TestStreamingBeyondTheWindow(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		requireEchoes(t, s.startEcho(t), true, 0, 100, 3<<20, 1, 70_000, 1<<20)
		require.Greater(t, s.worker.TrafficByTransport()[s.transport].SentBytes, uint64(4<<20))
	})
}

func TestAGracefulStopFinishesTheCallsInFlight(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		calls := []grpc.ClientStream{s.startEcho(t), s.startEcho(t), s.startEcho(t)}
		ep := s.worker.Endpoints()[0]
		require.NoError(t, s.server.Process.Signal(os.Interrupt))
		require.True(t, s.client.WaitForStateChange(s.ctx, connectivity.Ready))
		_, err := callGreet(s.ctx, s.client, "late")
		require.Equal(t, codes.Unavailable, status.Code(err), err)

		for _, call := range calls {
			requireEchoes(t, call, true, 10, 1<<20)
		}
		require.NoError(t, s.server.Wait())
		<-ep.Done()
		require.Zero(t, s.worker.Stats().FailedEndpoints, ep.Err())
	})
}

func TestAKilledServerEndsItsCalls(t *testing.T) {
	onEachSite(t, func(t *testing.T, s *site) {
		call := s.startEcho(t)
		require.NoError(t, s.server.Process.Kill())
		err := call.RecvMsg(new(wrapperspb.BytesValue))
		require.Equal(t, codes.Unavailable, status.Code(err), err)
	})
}
