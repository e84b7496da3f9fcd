//go:build interop

package interop_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const (
	briefTimeout = "UCX_PEER_TIMEOUT=1s"
	smallWindow  = "UCX_MAX_UNEXPECTED=256K"
)

// serving returns a greeted C peer that serves our requests.
func serving(t *testing.T, n network, o ucp.Options, mode ucp.CErrorMode) (*cPeer, *session) {
	p := startPeer(t, n, append([]string{"-p", "-d", "DIR"}, modeFlags(mode)...)...)
	s := newSide(p, n, o, mode)
	p.publish("active", s.worker.Address())
	return p, s.greet(s.connect(p.address("passive")))
}

// stalled returns the address of a C worker that makes no progress until it has ours.
func stalled(t *testing.T, o ucp.Options) (*cPeer, *side, []byte) {
	p := startPeer(t, loopback, "-p", "-d", "DIR")
	return p, newSide(p, loopback, o, ucp.CErrorModeNone), p.address("passive")
}

func (s *session) command(tag uint64, values ...uint64) {
	s.sendTag(tag, words(values...))
	s.recvTag(tagEchoed, 0)
}

func (s *side) recvFlood(count int) {
	for i := range uint64(count) {
		data := make([]byte, floodSize)
		info, err := s.worker.RecvTag(s.ctx, tagEchoed, kindMask, data)
		s.NoError(err)
		s.Equal(tagEchoed|i, info.Tag)
		s.same(pattern(floodSize, i), data)
	}
}

func (s *session) ends(status error) {
	select {
	case <-s.ep.Done():
	case <-s.ctx.Done():
	}
	s.ErrorIs(s.ep.Err(), status)
}

var noKey = make([]byte, 9)

func TestOperationsWaitForTheWireup(t *testing.T) {
	o := options(loopback)
	o.AllowEmulation = false
	p, s, address := stalled(t, o)
	ep := s.connect(address)
	remote, err := ep.ImportC(ucp.CRegion{Address: 4096, Length: 8, Access: readWrite, Key: noKey})
	s.NoError(err)
	s.ErrorIs(remote.Put(s.ctx, 0, words(1)), ucs.ErrNoZeroCopy)
	_, err = remote.FetchAdd64(s.ctx, 0, 1)
	s.ErrorIs(err, ucs.ErrNoZeroCopy)

	sent, err := ep.StartSendTag(tagEcho|5, pattern(8, 5))
	s.NoError(err)
	s.False(sent.Ready())
	p.publish("active", s.worker.Address())
	s.NoError(sent.Wait(s.ctx))
	s.greet(ep)
	s.same(pattern(8, 5), s.recvTag(tagEchoed|5, 8))
}

func TestCloseDeliversWhatWaitedForTheWireup(t *testing.T) {
	p, s, address := stalled(t, options(loopback))
	ep := s.connect(address)
	// A malformed greeting is something that C reports by itself.
	sent, err := ep.StartSendActive(amHello, nil, nil)
	s.NoError(err)
	defer time.AfterFunc(100*time.Millisecond, func() { p.publish("active", s.worker.Address()) }).Stop()
	s.NoError(ep.Close())
	s.NoError(sent.Wait(context.Background()))
	<-p.exited
	s.Contains(p.output(), "malformed HELLO")
}

func TestSilence(t *testing.T) {
	t.Run("InTheWireup", func(t *testing.T) {
		_, s, address := stalled(t, options(loopback, briefTimeout))
		s.ErrorIs(s.connect(address).SendTag(s.ctx, tagDone, nil), ucs.ErrTimeout)
	})
	t.Run("BeforeAnAnswer", func(t *testing.T) {
		_, s := serving(t, loopback, options(loopback, briefTimeout), ucp.CErrorModeNone)
		s.command(tagSleep, 30_000)
		s.ErrorIs(s.remote.Get(s.ctx, 0, make([]byte, 8)), ucs.ErrTimeout)
	})
	t.Run("BeforeAReceiveIsAllowed", func(t *testing.T) {
		_, s := serving(t, loopback, options(loopback, briefTimeout), ucp.CErrorModeNone)
		s.command(tagSleep, 2000)
		s.echoTag(1<<20, s.ep.SendTag)
	})
}

func TestMessagesWithNoWireup(t *testing.T) {
	begin := func(t *testing.T, args ...string) (*cPeer, *side, *ucp.Endpoint) {
		p := startPeer(t, loopback, append(args, "-a", "-d", "DIR", "-o", "1")...)
		s := newSide(p, loopback, options(loopback), ucp.CErrorModeNone)
		p.publish("passive", s.worker.Address())
		m, data := s.read(s.worker.ClaimTag(s.ctx, tagEchoed, ucp.ExactMask))
		s.same(pattern(floodSize, 0), data)
		return p, s, m.From
	}
	t.Run("ThenWeConnect", func(t *testing.T) {
		p, s, from := begin(t)
		s.ErrorIs(from.SendTag(s.ctx, tagDone, nil), ucs.ErrUnsupported)
		s.NoError(s.connect(p.address("active")).SendTag(s.ctx, tagDone, nil))
		p.passes()
	})
	t.Run("ThenCDoes", func(t *testing.T) {
		p, s, from := begin(t, "-w", "50")
		m, _ := s.read(s.worker.RecvActive(s.ctx, amEcho, nil, nil))
		s.Same(from, m.From)
		s.NoError(from.SendTag(s.ctx, tagDone, nil))
		p.passes()
	})
}

func TestRefusedWithoutAllowCPeers(t *testing.T) {
	p := startPeer(t, loopback, "-a", "-d", "DIR", "-o", "1")
	o := options(loopback)
	o.AllowCPeers = false
	s := newSide(p, loopback, o, ucp.CErrorModeNone)
	_, err := s.worker.Connect(s.ctx, p.address("active"))
	s.ErrorIs(err, ucs.ErrInvalid)
	p.publish("passive", s.worker.Address())
	<-p.exited
	s.Regexp("FAIL .*(reset|unreachable|not connected|timeout)", p.output())
	_, found, _ := s.worker.ProbeTag(0, 0)
	s.False(found)
}

// heldBack floods us with more than the window and all buffers on the way can hold.
func heldBack(t *testing.T, n network, count int, wait time.Duration) {
	p, s := serving(t, n, options(n, smallWindow), ucp.CErrorModeNone)
	s.sendTag(tagFlood, words(uint64(count)))
	time.Sleep(wait)
	s.NotContains(p.output(), "ok flood")
	_, found, _ := s.worker.ProbeTag(tagEchoed|uint64(count-1), ucp.ExactMask)
	s.False(found)
	s.recvFlood(count)
	p.line("ok flood")
	s.command(tagBurst, uint64(count/10))
	s.same(regionContent[:count/10], s.memory.Bytes()[:count/10])
}

func TestHeldBack(t *testing.T) { heldBack(t, loopback, 60_000, time.Second) }

func TestRefusalEndsTheEndpoint(t *testing.T) {
	for mode, name := range modeNames {
		t.Run(name, func(t *testing.T) {
			p, s := serving(t, loopback, options(loopback), mode)
			s.sendTag(tagTrespass, nil)
			s.ends(ucs.ErrPeerFailed)
			s.ErrorContains(s.ep.Err(), "refused")
			if mode == ucp.CErrorModePeer { // else C tells its program nothing
				p.passes()
			}
		})
	}
}

func TestKeepalive(t *testing.T) {
	n := loopback
	n.cEnv = []string{"UCX_KEEPALIVE_INTERVAL=50ms"}
	p, s := serving(t, n, options(n, "UCX_PEER_TIMEOUT=10m"), ucp.CErrorModePeer)
	time.Sleep(300 * time.Millisecond)
	s.command(tagAwait)
	s.NoError(s.ep.Close())
	p.passes()
	s.Contains(p.output(), "reset")
}

func TestKilledPeer(t *testing.T) {
	p, s := serving(t, loopback, options(loopback), ucp.CErrorModeNone)
	s.ctx = t.Context()
	s.NoError(p.cmd.Process.Signal(syscall.SIGKILL))
	s.ends(ucs.ErrPeerFailed)
}

func TestBadRegions(t *testing.T) {
	_, s, address := stalled(t, options(loopback))
	ep := s.connect(address)
	for _, region := range []ucp.CRegion{
		{Address: 4096, Key: noKey},
		{Length: 8, Key: noKey},
		{Address: 1<<64 - 4, Length: 8, Key: noKey},
		{Address: 4096, Length: 8, Key: noKey[:8]},
		{Address: 4096, Length: 8, Key: noKey, Access: 0x80},
	} {
		_, err := ep.ImportC(region)
		s.ErrorIs(err, ucs.ErrInvalid, "%+v", region)
	}
	_, err := ep.Import(s.ctx, s.memory.Export())
	s.ErrorIs(err, ucs.ErrInvalid)
	_, err = s.connect(s.node.Worker.Address()).ImportC(s.memory.ExportC())
	s.ErrorIs(err, ucs.ErrInvalid)
}
