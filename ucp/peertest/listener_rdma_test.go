package peertest_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// The tests of what goes wrong while a listener's connection moves to RC. gtest/interop has what goes right.

var cBesideAnAdapter = network{tls: "tcp,rc", c: true, adapter: true}

// claimRC returns an entry for C's RC at the worker's own port, where it is reachable.
func (s *cSocket) claimRC(lanes ...wire.LaneAddress) wire.Entry {
	at := s.workerAddress(&cInterface{name: "rc_mlx5"})
	return wire.Entry{
		Name: wire.NameChecksum("rc_mlx5"), Device: at.Device, Interface: at.Interface,
		Bandwidth: 1e9, Caps: wire.CapMessages | wire.CapPut | wire.CapGet, Endpoints: lanes,
	}
}

func listsRC(m *wire.CWireup) bool {
	return slices.ContainsFunc(m.Address.Entries, func(e wire.Entry) bool { return e.Name == wire.NameChecksum("rc_mlx5") })
}

// requestDamagedRC plays a client until the worker has asked it to do without RC.
func (s *cSocket) requestDamagedRC() (rc wire.Entry) {
	rc = s.greetServer().claimRC(wire.LaneAddress{Lane: firstLane, Address: []byte{1}})
	for _, offered := range []bool{true, false} {
		s.sendWireup(wire.Request, rc)
		pre, _ := s.expectWireup(wire.PreRequest)
		require.Equal(s.t, offered, listsRC(pre))
	}
	return rc
}

func TestAClientWhoseRCLaneFailsStaysOnTCP(t *testing.T) {
	r := newRig(t, cBesideAnAdapter)
	s := r.newClient()
	s.requestDamagedRC()
	s.requestLanes(s.first).sendWireup(wire.Ack)
	s.followHangUp()
	s.accept().requireDelivers()
	require.Len(t, s.ep.Info().Lanes, 1)
	require.Equal(t, 1, r.logs.FilterMessageSnippet("going on without RDMA").Len())
}

func TestAClientThatInsistsOnRCIsDropped(t *testing.T) {
	r := newRig(t, cBesideAnAdapter)
	s := r.newClient()
	s.sendWireup(wire.Request, s.requestDamagedRC())
	s.requireHungUp()
	r.requireOnlyTheNextIsAccepted()
}

func TestAServersAnswerToAnOfferOfRC(t *testing.T) {
	offered := func(t *testing.T) *cSocket {
		s := newRig(t, cBesideAnAdapter).newServer().greetClient()
		s.sendWireup(wire.PreRequest, s.pairer.entry(s.first.LaneAddress), s.claimRC())
		request, _ := s.expectWireup(wire.Request)
		require.True(t, listsRC(request))
		require.Len(t, lanesIn(request), 2)
		return s
	}
	t.Run("declines", func(t *testing.T) {
		s := offered(t)
		s.replyWith(s.first).followHangUp()
		s.requireDelivers()
		require.Len(t, s.ep.Info().Lanes, 1)
	})
	for name, lane := range map[string]wire.LaneAddress{
		"names another lane":    {Lane: 3, Address: make([]byte, 7)},
		"names the tcp lane":    {Lane: firstLane, Address: make([]byte, 7)},
		"has a damaged address": {Lane: 2, Address: []byte{1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := offered(t)
			s.sendWireup(wire.Reply, s.claimRC(lane))
			s.requireDialFails(ucs.ErrPeerFailed)
		})
	}
}
