package service_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

type logLine struct {
	Level, Msg, Peer, Address, Transport, Reason, Error string
	Lanes                                               []string
}

func TestEachEndpointIsLoggedOnceAsItOpensAndOnceAsItEnds(t *testing.T) {
	overEachTransport(t, func(t *testing.T, transport string) {
		var log bytes.Buffer
		s := startServer(t, ucp.Options{Slog: slog.New(slog.NewJSONHandler(&log, nil))}, ucp.ListenOptions{})
		var want []logLine
		opened := func(ep *ucp.Endpoint, reason string) {
			info := ep.Info()
			line := logLine{Level: "INFO", Msg: "endpoint opened", Peer: info.Peer, Address: info.RemoteAddr.String()}
			end := line
			end.Msg, end.Reason = "endpoint ended", reason
			line.Transport = strings.TrimPrefix(transport, "UCX_TLS=")
			for _, l := range info.Lanes {
				line.Lanes = append(line.Lanes, l.Transport+"/"+l.Device)
			}
			want = append(want, line, end)
		}

		c, ep := s.join(transport)
		opened(ep, "closed by the peer")
		c.do(order{Close: true})
		<-ep.Done()

		c.do(order{Connect: s.Worker.Address()})
		ep, err := s.Worker.Accept(s.ctx)
		require.NoError(t, err)
		opened(ep, "closed by us")
		require.NoError(t, ep.Close())

		c.do(order{Dial: s.address})
		ep = s.accept()
		opened(ep, "failed")
		c.Kill()
		<-ep.Done()
		require.NoError(t, s.Context.Close())

		var got []logLine
		for text := range strings.Lines(log.String()) {
			var line logLine
			require.NoError(t, json.Unmarshal([]byte(text), &line))
			for i, lane := range line.Lanes {
				line.Lanes[i], _, _ = strings.Cut(lane, " (") // its path
			}
			got = append(got, line)
		}
		require.Len(t, got, len(want), log.String())
		want[5].Error = got[5].Error
		require.Equal(t, want, got)
		require.Contains(t, got[5].Error, ucs.ErrPeerFailed.Error())
		require.ErrorContains(t, ep.Err(), got[5].Error)
	})
}

func TestAStrangerIsNoEndpointInTheLog(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	s := startServer(t, ucp.Options{Slog: slog.New(slog.NewTextHandler(&log, nil)), Secret: []byte("a long one")}, ucp.ListenOptions{})
	c := startClient(t)
	require.True(t, c.Ask(order{Connect: s.Worker.Address()}).Rejected)
	c.Kill()
	silent, err := net.Dial("tcp", s.address)
	require.NoError(t, err)
	require.NoError(t, silent.Close())
	require.NoError(t, s.Context.Close())
	require.Contains(t, log.String(), "connection rejected")
	require.NotContains(t, log.String(), `msg="endpoint`)
	require.NotContains(t, log.String(), "connection failed")
}

// nosyHandler takes the worker's lock in each call.
type nosyHandler struct {
	slog.Handler
	worker  atomic.Pointer[ucp.Worker]
	handled atomic.Int32
}

func (h *nosyHandler) Enabled(_ context.Context, level slog.Level) bool {
	if w := h.worker.Load(); w != nil {
		w.Stats()
	}
	return level >= slog.LevelInfo
}

func (h *nosyHandler) Handle(context.Context, slog.Record) error {
	if w := h.worker.Load(); w != nil {
		w.Gauges()
		h.handled.Add(1)
	}
	return nil
}

func TestAHandlerMayCallTheWorker(t *testing.T) {
	t.Parallel()
	var h nosyHandler
	s := startServer(t, ucp.Options{Slog: slog.New(&h)}, ucp.ListenOptions{})
	h.worker.Store(s.Worker)
	s.join()
	require.NoError(t, s.Context.Close())
	require.EqualValues(t, 2, h.handled.Load())
}

func TestTwoLoggersAreRefused(t *testing.T) {
	_, err := ucp.NewContext(ucp.Options{Slog: slog.Default(), Logger: zap.NewNop()})
	require.ErrorIs(t, err, ucs.ErrInvalid)
	require.ErrorContains(t, err, "both Logger and Slog")
}
