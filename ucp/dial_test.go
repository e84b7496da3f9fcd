package ucp_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestDialAcceptAndShutdownFromOneGoroutine(t *testing.T) {
	ctx, a, b := t.Context(), newNode(t, false), newNode(t, false)
	l, err := b.Worker.Listen("127.0.0.1:0")
	require.NoError(t, err)

	accept, err := l.StartAccept()
	require.NoError(t, err)
	require.False(t, accept.Ready())
	brief, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	_, err = accept.Wait(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	accept, err1 := l.StartAccept()
	dial, err2 := a.Worker.StartDial(l.Addr().String())
	require.NoError(t, errors.Join(err1, err2))
	server, err1 := accept.Wait(ctx)
	client, err2 := dial.Wait(ctx)
	require.NoError(t, errors.Join(err1, err2))

	send, err1 := client.StartSendTagSync(1, []byte{7})
	shutdown, err2 := client.StartShutdown()
	require.NoError(t, errors.Join(err1, err2))
	require.ErrorIs(t, client.SendTag(ctx, 2, nil), ucs.ErrClosed)
	require.False(t, shutdown.Ready(), "a send has yet to be delivered")
	buf := []byte{0}
	_, err = b.Worker.RecvTag(ctx, 1, ucp.ExactMask, buf)
	require.NoError(t, errors.Join(err, shutdown.Wait(ctx), send.Wait(ctx)))
	require.Equal(t, []byte{7}, buf)
	<-server.Done()

	dial, err1 = a.Worker.StartDial("no port")
	accept, err2 = l.StartAccept()
	require.NoError(t, errors.Join(err1, err2, b.Worker.Close()))
	_, err = dial.Wait(ctx)
	require.ErrorIs(t, err, ucs.ErrInvalid)
	_, err = accept.Wait(ctx)
	require.ErrorIs(t, err, ucs.ErrClosed)
	_, err = l.StartAccept()
	require.ErrorIs(t, err, ucs.ErrClosed)
	_, _, err = b.Worker.ProbeTag(0, 0)
	require.ErrorIs(t, err, ucs.ErrClosed)
}

func TestDialTellsAClosedPortFromAnUnreachableWorker(t *testing.T) {
	a, b := newNode(t, false, "UCX_TLS=posix"), newNode(t, false, "UCX_TLS=self")
	l, err := b.Worker.Listen("127.0.0.1:0")
	require.NoError(t, err)
	var refused *net.OpError
	_, err = a.Worker.DialStream(t.Context(), "tcp", l.Addr().String())
	require.ErrorIs(t, err, ucs.ErrUnreachable)
	require.NotErrorAs(t, err, &refused)

	require.NoError(t, l.Close())
	_, err = a.Worker.DialStream(t.Context(), "tcp", l.Addr().String())
	require.ErrorIs(t, err, ucs.ErrUnreachable)
	require.ErrorAs(t, err, &refused)
}
