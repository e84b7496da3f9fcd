package peertest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// The tests of C peers that fall silent.

// newClockedRig has a peer timeout of a minute, on a clock that the test moves.
func newClockedRig(t *testing.T, n network) (*rig, *gtest.Clock) {
	clock := gtest.NewClock()
	n.clock = clock
	return newRig(t, n, "UCX_PEER_TIMEOUT=1m"), clock
}

func TestAConnectionOutlivesItsEndpointByThePeerTimeout(t *testing.T) {
	r, clock := newClockedRig(t, cOverTCP)
	c := r.newC().initiate(0)
	require.NoError(t, c.ep.Close())
	clock.Advance(50 * time.Second)
	c.sendWireup(wire.Check)
	c.expectWireup(wire.Removed)
	clock.Advance(20 * time.Second)
	await(t, c.out.ended, "the end of the connection")
}

func TestCsSilenceCountsOnlyAgainstEmulatedOperations(t *testing.T) {
	r, clock := newClockedRig(t, cOverTCP)
	l := newLoad(r.newC().initiate(0).peer)
	l.importMemory()
	send := l.send(l.buffer)
	clock.Advance(5 * time.Minute)
	l.finish(send)

	get := l.get()
	clock.Advance(2 * time.Minute)
	await(t, get.done, "the get")
	require.ErrorIs(t, get.err, ucs.ErrTimeout)
}

func TestCNeverReplies(t *testing.T) {
	r, clock := newClockedRig(t, cOverTCP)
	c := r.newC()
	c.takeRequest()
	queued, err := c.ep.StartSendTag(1, nil)
	require.NoError(t, err)
	clock.Advance(50 * time.Second)
	require.NoError(t, c.ep.Err())
	clock.Advance(30 * time.Second)
	c.requireEnded(ucs.ErrTimeout)
	require.ErrorIs(t, queued.Wait(r.ctx()), ucs.ErrTimeout)
}

func TestCNeverAcknowledgesItsLanes(t *testing.T) {
	r, clock := newClockedRig(t, cOverRC)
	c := r.newC()
	c.takeReply(c.request(1))
	var err error
	c.ep, err = r.Worker.Connect(r.ctx(), c.address())
	require.NoError(t, err)
	clock.Advance(80 * time.Second)
	c.requireEnded(ucs.ErrTimeout)
}

func TestACServerFallsSilent(t *testing.T) {
	for name, play := range map[string]func(*cSocket){
		"before its greeting": func(s *cSocket) { s.read() },
		"before its reply":    func(s *cSocket) { s.greetClient().askForRequest() },
	} {
		t.Run(name, func(t *testing.T) {
			r, clock := newClockedRig(t, cOverTCP)
			s := r.newServer()
			play(s)
			clock.Advance(50 * time.Second)
			require.False(t, s.dialing.Ready())
			clock.Advance(30 * time.Second)
			s.requireDialFails(ucs.ErrTimeout)
		})
	}
}

func TestACClientFallsSilent(t *testing.T) {
	for name, play := range map[string]func(*cSocket){
		"after its greeting": func(s *cSocket) { s.write(wire.Frame{Data: s.greeting().Append(nil)}); s.takeGreeting() },
		"before its request": func(s *cSocket) { s.greetServer() },
		"before its ack":     func(s *cSocket) { s.greetServer().requestLanes(s.first) },
	} {
		t.Run(name, func(t *testing.T) {
			r, clock := newClockedRig(t, cOverTCP)
			s := r.newClient()
			play(s)
			clock.Advance(80 * time.Second)
			s.requireHungUp()
			r.requireOnlyTheNextIsAccepted()
		})
	}
}
