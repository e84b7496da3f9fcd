package peertest_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// The tests of C peers on either side of a listener.

func (s *cSocket) requireDialFails(status error) {
	s.t.Helper()
	_, err := s.dialing.Wait(s.ctx())
	require.ErrorIs(s.t, err, status)
	s.requireHungUp()
}

func (s *cSocket) requireHungUp() {
	s.t.Helper()
	_, err := s.socket.Read(make([]byte, 1))
	require.ErrorIs(s.t, err, io.EOF)
}

func TestCAsClient(t *testing.T) {
	for name, play := range map[string]func(*cSocket){
		"keeps the lane": func(s *cSocket) { s.requestLanes(s.first).sendWireup(wire.Ack) },
		"sends a message ahead of its ack": func(s *cSocket) {
			s.requestLanes(s.first).sync()
			s.sendWireup(wire.Ack)
		},
		"adds a lane": func(s *cSocket) {
			s.requestLanes(s.first, s.newLane(2)).sendWireup(wire.Ack)
			s.sync()
			s.out = s.first.link
		},
		"replaces the lane": func(s *cSocket) {
			s.requestLanes(s.newLane(firstLane)).sendWireup(wire.Ack)
			s.sync()
			s.first.close()
		},
	} {
		for version, compact := range map[string]bool{"old greeting": false, "new greeting": true} {
			t.Run(name+", "+version, func(t *testing.T) {
				s := newRig(t, cOverTCP).newClient()
				if s.compact = compact; compact {
					s.errorMode = ucp.CErrorModePeer
				}
				play(s.greetServer())
				s.followHangUp()
				s.accept().requireDelivers()
				s.exercise()
			})
		}
	}
}

func TestCAsServer(t *testing.T) {
	for name, choose := range map[string]func(s *cSocket, spare wire.LaneAddress) cLane{
		"keeps the lane": func(s *cSocket, _ wire.LaneAddress) cLane { return s.first },
		"replaces the lane": func(s *cSocket, spare wire.LaneAddress) cLane {
			l := s.newLane(firstLane)
			s.connectLane(l, spare)
			return l
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRig(t, cOverTCP).newServer().greetClient()
			s.replyWith(choose(s, s.askForRequest())).followHangUp()
			if s.out != s.first.link {
				s.first.close()
			}
			s.requireDelivers()
			s.exercise()
		})
	}
}

func TestADialThatCBreaksOff(t *testing.T) {
	for name, test := range map[string]struct {
		play   func(*cSocket)
		status error
	}{
		"rejection": {func(s *cSocket) { s.read(); s.write(wire.Frame{Rejected: true}) }, ucs.ErrRejected},
		"hang-up":   {func(s *cSocket) { s.read(); _ = s.socket.CloseWrite() }, ucs.ErrPeerFailed},
		"no tcp lane": {
			func(s *cSocket) { s.read(); s.write(wire.Frame{Data: new(wire.Greeting).Append(nil)}) }, ucs.ErrUnreachable,
		},
		"no greeting":        {func(s *cSocket) { s.read(); s.write(wire.Frame{Data: []byte("text")}) }, ucs.ErrInvalid},
		"a step out of turn": {func(s *cSocket) { s.greetClient().sendWireup(wire.Ack) }, ucs.ErrPeerFailed},
		"no wireup":          {func(s *cSocket) { s.greetClient().send(wire.IDTag, words(1)) }, ucs.ErrPeerFailed},
		"a lost lane":        {func(s *cSocket) { s.greetClient().askForRequest(); s.first.close() }, ucs.ErrPeerFailed},
		"a reply with no lane": {
			func(s *cSocket) { s.greetClient().askForRequest(); s.sendWireup(wire.Reply) }, ucs.ErrPeerFailed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRig(t, cOverTCP).newServer()
			test.play(s)
			s.requireDialFails(test.status)
		})
	}
}

func TestBadCClientsAreNeverAccepted(t *testing.T) {
	r := newRig(t, cOverTCP)
	for _, play := range []func(*cSocket){
		func(s *cSocket) { s.write(wire.Frame{Data: []byte("text")}) },
		func(s *cSocket) {
			s.write(wire.Frame{Data: new(wire.Greeting).Append(nil)})
			require.True(t, s.read().Rejected, "a client with no tcp lane")
		},
		func(s *cSocket) { s.greetServer().sendWireup(wire.Request) },
		func(s *cSocket) { s.greetServer().sendWireup(wire.Reply) },
		func(s *cSocket) {
			s.greetServer().sendWireup(wire.Request, s.pairer.entry(wire.LaneAddress{Lane: 2, Address: []byte{0}}))
		},
		func(s *cSocket) { s.greetServer().first.close() },
	} {
		s := r.newClient()
		play(s)
		s.requireHungUp()
	}
	r.requireOnlyTheNextIsAccepted()
}

// requireOnlyTheNextIsAccepted checks that no earlier client waits to be accepted.
func (r *rig) requireOnlyTheNextIsAccepted() {
	s := r.newClient().greetServer()
	s.requestLanes(s.first).sendWireup(wire.Ack)
	s.followHangUp()
	first, err := r.listener.Accept(r.ctx())
	require.NoError(r.t, err)
	require.Same(r.t, s.introduce(), first)
}

func TestAListenerWithoutTCPRejectsC(t *testing.T) {
	r := newRig(t, network{tls: "posix", c: true})
	s := r.newClient()
	s.write(wire.Frame{Data: s.greeting().Append(nil)})
	require.True(t, s.read().Rejected)
}

func inBothRoles(t *testing.T, test func(*testing.T, *cSocket), settings ...string) {
	for name, connect := range map[string]func(*rig) *cSocket{"client": (*rig).connectClient, "server": (*rig).connectServer} {
		t.Run("C as "+name, func(t *testing.T) { test(t, connect(newRig(t, cOverTCP, settings...))) })
	}
}

func TestCHangsUp(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s *cSocket) {
		s.send(wire.IDStream, wire.AppendStream(nil, s.epID), []byte("last words"))
		s.sync()
		require.NoError(t, s.socket.CloseWrite())
		s.requireEnded(ucs.ErrPeerFailed)
		s.requireHungUp()
		all, err := io.ReadAll(s.ep.Stream())
		require.NoError(t, err)
		require.Equal(t, "last words", string(all))

		require.NoError(t, s.Worker.Close())
		info := s.ep.Info()
		lines := s.logs.FilterField(zap.String("peer", info.Peer)).FilterField(zap.String("address", info.RemoteAddr.String())).All()
		require.Len(t, lines, 2)
		require.Equal(t, "tcp", lines[0].ContextMap()["transport"])
		require.Equal(t, "closed by the peer", lines[1].ContextMap()["reason"])
	})
}

func TestTheWorkerHangsUpBeforeItClosesTheLanes(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s *cSocket) {
		require.NoError(t, s.ep.SendTag(s.ctx(), 1, nil))
		closed := make(chan error, 1)
		go func() { closed <- s.ep.Close() }()
		s.requireHungUp()
		require.Len(t, s.unread(), 1, "the message has not come ahead of the hang-up")
		s.hangUp()
		require.NoError(t, await(t, closed, "Close"))
		s.requireEnded(ucs.ErrClosed)
		await(t, s.out.ended, "the end of the lane")
	})
}

func TestWhatEndsAListenersEndpoint(t *testing.T) {
	for name, play := range map[string]func(*cSocket){
		"removed":            func(s *cSocket) { s.sendWireup(wire.Removed) },
		"data on the socket": func(s *cSocket) { s.write(wire.Frame{}) },
		"a lost lane":        func(s *cSocket) { s.out.close() },
		"a reset":            func(s *cSocket) { _ = s.socket.SetLinger(0); s.hangUp() },
	} {
		t.Run(name, func(t *testing.T) {
			inBothRoles(t, func(_ *testing.T, s *cSocket) {
				play(s)
				s.requireEnded(ucs.ErrPeerFailed)
			})
		})
	}
}

func TestAListenersCPeerIsPaused(t *testing.T) {
	s := newRig(t, cOverTCP, "UCX_MAX_UNEXPECTED=256K").connectClient()
	s.followHangUp()
	s.requirePaused()
}
