package service_test

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestAnEndpointDescribesItself(t *testing.T) {
	overEachTransport(t, func(t *testing.T, transport string) {
		s, c := startServer(t, ucp.Options{}, ucp.ListenOptions{}), startClient(t, transport)
		a := c.do(order{Dial: s.address})
		ep := s.accept()
		info := ep.Info()
		require.Equal(t, s.address, info.LocalAddr.String())
		require.Equal(t, a.Local, info.RemoteAddr.String())
		require.Equal(t, strings.TrimPrefix(transport, "UCX_TLS="), info.Lanes[0].Transport)
		require.True(t, info.Lanes[0].Messages)
		require.Equal(t, []*ucp.Endpoint{ep}, s.Worker.Endpoints())

		require.Nil(t, ep.Value())
		ep.SetValue(7)
		require.Equal(t, 7, ucp.EndpointOf(tls.Server(ep.Stream(), nil)).Value())
		require.Nil(t, ucp.EndpointOf(new(net.TCPConn)))

		c.do(order{Close: true})
		<-ep.Done()
		require.ErrorContains(t, ep.Err(), "(peer "+info.Peer+")")
		require.Empty(t, s.Worker.Endpoints())
		require.Empty(t, ep.Info().Lanes)
	})
}

func TestThePassiveSideOfConnectGetsItsEndpoints(t *testing.T) {
	overEachTransport(t, func(t *testing.T, transport string) {
		s, c := startServer(t, ucp.Options{}, ucp.ListenOptions{}), startClient(t, transport)
		c.do(order{Dial: s.address}) // which is the listener's
		c.do(order{Connect: s.Worker.Address(), Stream: "early", Close: true})
		require.Eventually(t, func() bool { return len(s.Worker.Endpoints()) == 1 }, time.Minute, time.Millisecond)
		ended, err := s.Worker.Accept(s.ctx)
		require.NoError(t, err)
		text, err := io.ReadAll(ended.Stream())
		require.NoError(t, err)
		require.Equal(t, "early", string(text))

		next, err := s.Worker.StartAccept()
		require.NoError(t, err)
		a := c.do(order{Connect: s.Worker.Address()})
		ep, err := next.Wait(s.ctx)
		require.NoError(t, err)
		require.Equal(t, a.Local, ep.Info().Peer)
		require.Equal(t, a.Peer, ep.Info().LocalAddr.String())

		require.NoError(t, s.Worker.Close())
		_, err = s.Worker.Accept(s.ctx)
		require.ErrorIs(t, err, ucs.ErrClosed)
	})
}
