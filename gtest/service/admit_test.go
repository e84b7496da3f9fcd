package service_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestAListenerSeesAClientBeforeAdmittingIt(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.InfoLevel)
	seen := make(chan ucp.Client, 1)
	s := startServer(t, ucp.Options{Logger: zap.New(core)}, ucp.ListenOptions{Admit: func(_ context.Context, c ucp.Client) (any, error) {
		seen <- c
		if tenant, known := strings.CutPrefix(string(c.Hello), "tenant "); known {
			return tenant, nil
		}
		return nil, errors.New("no such\ntenant" + strings.Repeat(".", 70_000))
	}})
	c := startClient(t)

	refusal := c.Ask(order{Dial: s.address, Hello: []byte("guest"), Actives: []uint16{1}})
	require.True(t, refusal.Rejected)
	require.Contains(t, refusal.Err, `no such\ntenant`)
	refused := <-seen
	require.EqualValues(t, 1, s.Worker.Stats().Rejected)
	require.Empty(t, s.Worker.Endpoints())
	require.Eventually(t, func() bool {
		return logs.FilterMessage("connection rejected").FilterField(zap.String("client", refused.Addr.String())).Len() == 1
	}, time.Minute, time.Millisecond)

	a := c.do(order{Dial: s.address, Hello: []byte("tenant blue"), Actives: []uint16{2}})
	admitted := <-seen
	require.Equal(t, a.Local, admitted.Addr.String())
	require.Equal(t, &ucp.Process{PID: c.Pid, UID: os.Geteuid(), GID: os.Getegid()}, admitted.Process)
	m, err := s.Worker.RecvAnyActive(s.ctx, nil, nil)
	require.NoError(t, err)
	require.EqualValues(t, 2, m.Tag)
	require.Equal(t, "blue", m.From.Value(), "even before Accept")
	require.Same(t, m.From, s.accept())

	_, err = s.Worker.DialWith(s.ctx, s.address, ucp.DialOptions{Hello: make([]byte, 1025)})
	require.ErrorIs(t, err, ucs.ErrLimit)
}

func TestAnAdmitThatIsCutShortRefusesNobody(t *testing.T) {
	t.Parallel()
	server, asked := gtest.NewNode(t, ucp.Options{}), make(chan struct{})
	l, err := server.Worker.ListenWith("127.0.0.1:0", ucp.ListenOptions{Admit: func(ctx context.Context, _ ucp.Client) (any, error) {
		close(asked)
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	require.NoError(t, err)
	dial, err := gtest.NewNode(t, ucp.Options{}).Worker.StartDial(l.Addr().String())
	require.NoError(t, err)
	<-asked
	require.NoError(t, l.Close())
	_, err = dial.Wait(t.Context())
	require.ErrorIs(t, err, ucs.ErrPeerFailed)
	require.Zero(t, server.Worker.Stats().Rejected)
}

func TestAWrongSecretIsCounted(t *testing.T) {
	t.Parallel()
	s := startServer(t, ucp.Options{Secret: []byte("a long one")}, ucp.ListenOptions{})
	require.True(t, startClient(t).Ask(order{Dial: s.address}).Rejected)
	require.EqualValues(t, 1, s.Worker.Stats().Rejected)
}

func TestSilentConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	// No timeout helps within the test.
	s := startServer(t, ucp.Options{Config: gtest.Env("UCX_PEER_TIMEOUT=1h", "UCX_LISTENER_BACKLOG=2")}, ucp.ListenOptions{})
	for i := range 1500 {
		conn, err := net.Dial("tcp", s.address)
		require.NoError(t, err)
		defer func() { require.NoError(t, conn.Close()) }()
		_, err = conn.Write(make([]byte, i%3)) // or the start of a greeting
		require.NoError(t, err)
	}
	s.join()
}
