//go:build interop

package interop_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// These tests are of what a server uses to tell its peers apart.

func logged(o ucp.Options) (ucp.Options, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	o.Logger = zap.New(core)
	return o, logs
}

// loggedOnce closes our side, and checks that ep was its only endpoint in the log.
func (s *side) loggedOnce(logs *observer.ObservedLogs, ep *ucp.Endpoint) {
	s.NoError(s.node.Context.Close())
	info := ep.Info()
	s.NotEqual("unnamed", info.Peer)
	for _, message := range []string{"endpoint opened", "endpoint ended"} {
		lines := logs.FilterMessage(message).All()
		s.Len(lines, 1, message)
		s.Subset(lines[0].ContextMap(), map[string]any{"peer": info.Peer, "address": info.RemoteAddr.String()})
	}
	opened := logs.FilterMessage("endpoint opened").All()[0].ContextMap()
	s.Equal(s.network.transport, opened["transport"])
	s.NotEmpty(opened["lanes"])
}

func TestAdmit(t *testing.T) {
	o, logs := logged(options(loopback))
	s := newSide(&cPeer{t: t}, loopback, o, ucp.CErrorModeNone)
	verdicts, clients := make(chan error, 1), make(chan ucp.Client, 1)
	l, err := s.worker.ListenWith("127.0.0.1:0", ucp.ListenOptions{Admit: func(_ context.Context, c ucp.Client) (any, error) {
		clients <- c
		return "tenant", <-verdicts
	}})
	s.NoError(err)

	verdicts <- errors.New("no room")
	refused := startPeer(t, quickLoopback, "-a", "-s", l.Addr().String())
	<-refused.exited
	s.Contains(refused.output(), "rejected by remote peer")
	s.Len(clients, 1)
	<-clients
	s.EqualValues(1, s.worker.Stats().Rejected)

	verdicts <- nil
	p := startPeer(t, quickLoopback, "-a", "-s", l.Addr().String())
	s.ctx = p.ctx
	session := s.greeted()
	s.Equal("tenant", session.ep.Value(), "before Accept")
	ep, err := l.Accept(s.ctx)
	s.NoError(err)
	s.Same(session.ep, ep)
	client := <-clients
	s.Equal(ep.Info().RemoteAddr.String(), client.Addr.String())
	s.Empty(client.Hello)
	s.Nil(client.Process)

	session.exercise(false)
	_, err = ep.RecvTag(s.ctx, 0, 0, nil)
	s.ErrorIs(err, ucs.ErrPeerClosed)
	p.passes()
	s.loggedOnce(logs, ep)
}

func TestAcceptByAddress(t *testing.T) {
	for mode, name := range modeNames {
		t.Run(name, func(t *testing.T) {
			p := startPeer(t, quickLoopback, append(modeFlags(mode), "-a", "-d", "DIR")...)
			o, logs := logged(options(loopback))
			s := newSide(p, loopback, o, ucp.CErrorModeNone)
			p.publish("passive", s.worker.Address())
			ep, err := s.worker.Accept(s.ctx)
			s.NoError(err)
			s.read(ep.RecvActive(s.ctx, amHello, nil, nil))
			s.sendHello(ep)
			_, err = ep.RecvTag(s.ctx, tagEcho, kindMask, nil)
			s.NoError(err)

			s.NoError(p.cmd.Process.Kill())
			_, err = ep.RecvTag(t.Context(), 0, 0, nil)
			s.ErrorIs(err, ucs.ErrPeerFailed)
			s.loggedOnce(logs, ep)
		})
	}
}

// C sends tags with no wireup, so they come before we can know whose they are.
func TestAnEndpointGetsWhatCameBeforeItsWireup(t *testing.T) {
	const count = 3
	for name, identifies := range map[string]bool{"WeConnect": false, "CIdentifiesItself": true} {
		t.Run(name, func(t *testing.T) {
			args := []string{"-a", "-d", "DIR", "-o", strconv.Itoa(count)}
			if identifies {
				args = append(args, "-w", "50")
			}
			p := startPeer(t, quickLoopback, args...)
			s := newSide(p, loopback, options(loopback), ucp.CErrorModeNone)
			p.publish("passive", s.worker.Address())
			p.until("the last message", func() bool {
				_, found, _ := s.worker.ProbeTag(tagEchoed|(count-1), ucp.ExactMask)
				return found
			})
			var ep *ucp.Endpoint
			if identifies {
				var err error
				ep, err = s.worker.Accept(s.ctx)
				s.NoError(err)
			} else {
				ep = s.connect(p.address("active"))
			}
			for i := range uint64(count) {
				data := make([]byte, floodSize)
				_, err := ep.RecvTag(s.ctx, tagEchoed, kindMask, data)
				s.NoError(err)
				s.same(pattern(floodSize, i), data)
			}
			s.NoError(ep.SendTag(s.ctx, tagDone, nil))
			p.passes()
		})
	}
}

func withholding(t *testing.T, n network) {
	o := options(n)
	o.WithholdKeys = true
	p, s := serving(t, n, o, ucp.CErrorModeNone)
	s.exercise(true)
	s.NoError(s.ep.Close())
	p.passes()
}

func TestWithholdKeys(t *testing.T) { withholding(t, quickLoopback) }

func TestSoftnicWithholdKeys(t *testing.T) { withholding(t, softnic(t, "rc_mlx5", infiniBand)) }
