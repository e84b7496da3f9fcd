//go:build interop

package interop_test

import (
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// dialer is the side that dials the other's listener.
type dialer string

const (
	goDials dialer = "GoDials"
	cDials  dialer = "CDials"
)

// ending is a way to end a session in which C serves.
type ending struct {
	name string
	play func(*cPeer, *session)
}

var (
	weClose = ending{"WeClose", func(p *cPeer, s *session) {
		s.command(tagAwait)
		s.NoError(s.ep.Close())
		p.passes()
		s.Contains(p.output(), "reset")
	}}
	// Only a client closes first.
	cCloses = ending{"CCloses", func(p *cPeer, s *session) {
		s.sendTag(tagDone, nil)
		_, err := s.ep.Stream().Read(make([]byte, 1))
		s.Equal(io.EOF, err)
		s.ends(ucs.ErrPeerClosed)
		p.passes()
	}}
	cIsKilled = ending{"CIsKilled", func(p *cPeer, s *session) {
		s.ctx = s.t.Context()
		s.NoError(p.cmd.Process.Signal(syscall.SIGKILL))
		s.ends(ucs.ErrPeerFailed)
		s.ErrorIs(s.remote.Get(s.ctx, 0, make([]byte, 8)), ucs.ErrPeerFailed)
	}}
)

// withoutEmulation connects through a listener at host, and checks that puts and gets work if
// and only if the network is native. A C client first drives its own suite.
func withoutEmulation(t *testing.T, n network, host string, who dialer, mode ucp.CErrorMode, end ending) {
	t.Run(fmt.Sprintf("%s/%s/%s", who, modeNames[mode], end.name), func(t *testing.T) {
		o := options(n)
		o.AllowEmulation = false
		var p *cPeer
		var s *session
		if who == goDials {
			p = startPeer(t, n, append(modeFlags(mode), "-p", "-s", host+":0")...)
			side := newSide(p, n, o, mode)
			ep, err := side.worker.Dial(side.ctx, host+":"+p.line("LISTENING "))
			side.NoError(err)
			s = side.greet(ep)
		} else {
			side := newSide(&cPeer{t: t}, n, o, mode)
			l, err := side.worker.Listen(host + ":0")
			side.NoError(err)
			p = startPeer(t, n, append(modeFlags(mode), "-a", "-s", l.Addr().String())...)
			side.ctx = p.ctx
			_, err = l.Accept(side.ctx)
			side.NoError(err)
			s = side.greeted()
			s.serve()
		}
		plan, err := s.ep.ExplainSend(nil)
		s.NoError(err)
		s.Contains(plan.Lanes[0], n.transport+"/")
		s.echoTag(n.largest, s.ep.SendTag)
		if n.native {
			s.putAndGet(n.largest)
		} else {
			s.ErrorIs(s.remote.Put(s.ctx, 0, words(1)), ucs.ErrNoZeroCopy)
		}
		end.play(p, s)
	})
}

const localhost = "127.0.0.1"

func TestSoftnicListener(t *testing.T) {
	t.Run("WholeSuite", func(t *testing.T) {
		byListener(t, softnic(t, "rc_mlx5", infiniBand), localhost, localhost, func(*testing.T) {})
	})
	n := softnic(t, "rc_mlx5", roce)
	withoutEmulation(t, n, localhost, goDials, ucp.CErrorModeNone, cIsKilled)
	withoutEmulation(t, n, localhost, goDials, ucp.CErrorModePeer, weClose)
	withoutEmulation(t, n, localhost, cDials, ucp.CErrorModePeer, cIsKilled)
	withoutEmulation(t, n, localhost, cDials, ucp.CErrorModeNone, weClose)
}

func TestSoftnicListenerOnUnusualHosts(t *testing.T) {
	tcp, verbs := softnic(t, "tcp", infiniBand), softnic(t, "rc_verbs", infiniBand)
	for name, n := range map[string]network{
		"CHasOnlyVerbsAndNoUD": verbs.withC("UCX_TLS=rc_verbs,tcp"),
		"CHasNoRC":             tcp.withC("UCX_TLS=ud,tcp"),
		"LinkLayersDiffer":     tcp.withGo("UCX_NET_DEVICES=lo," + roce),
		"CsAdapterIsDead":      tcp.withC("SOFTNIC_FAULT=deaf"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n.largest = 20000
			withoutEmulation(t, n, localhost, goDials, ucp.CErrorModeNone, weClose)
			withoutEmulation(t, n, localhost, cDials, ucp.CErrorModePeer, cCloses)
		})
	}
}

func TestLabListener(t *testing.T) {
	n := lab(t, "rc_verbs", "all", "all")
	n.largest, n.cEnv = 1000, append(n.cEnv, quickStart)
	const host = "192.0.2.1" // rxe0's, so a C client tries rdmacm first
	withoutEmulation(t, n, host, goDials, ucp.CErrorModeNone, cIsKilled)
	withoutEmulation(t, n, host, goDials, ucp.CErrorModePeer, weClose)
	withoutEmulation(t, n, host, cDials, ucp.CErrorModeNone, cCloses)
	t.Run("OurFirstPortIsDead", func(t *testing.T) {
		secondRail(t)
		n := lab(t, "rc_verbs", "rxe0:1,near:1,lo", "far:1,lo")
		n.largest, n.cEnv = 8, append(n.cEnv, quickStart)
		withoutEmulation(t, n, localhost, cDials, ucp.CErrorModePeer, cCloses)
	})
}
