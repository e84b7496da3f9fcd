package peertest_test

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// The tests of C peers that use the worker's address.

func onEach(t *testing.T, networks []network, test func(*testing.T, *rig), settings ...string) {
	for _, n := range networks {
		t.Run(n.tls, func(t *testing.T) { test(t, newRig(t, n, settings...)) })
	}
}

var cNetworks = []network{cOverTCP, cOverUD, cOverMlx5, cOverRC}

// exercise runs every kind of operation in both directions.
func (p *peer) exercise() { newLoad(p).startAll().finishAll() }

// requireDelivers checks that a message of the worker comes on the peer's own lane.
func (p *peer) requireDelivers() {
	p.t.Helper()
	require.NoError(p.t, p.ep.SendTag(p.ctx(), 7, []byte("data")))
	m := p.expect(wire.IDTag)
	require.Equal(p.t, append(wire.AppendTag(nil, 7), "data"...), m.data)
	require.Same(p.t, p.out, m.link)
}

func TestCStartsTheWireup(t *testing.T) {
	onEach(t, cNetworks, func(t *testing.T, r *rig) {
		c := r.newC()
		c.errorMode = ucp.CErrorModePeer
		lanes := c.request(1)
		require.EqualValues(t, ucp.CErrorModePeer, c.takeReply(lanes).ErrorMode)
		c.ep, c.wiredUp = c.introduce(), true // any message stands in for the Ack
		c.requireDelivers()
		c.exercise()

		paired, err := r.Worker.Connect(r.ctx(), c.address())
		require.NoError(t, err)
		require.Same(t, c.ep, paired)
	})
}

func TestTheWorkerStartsTheWireup(t *testing.T) {
	for name, step := range map[string]wire.Step{"reply": wire.Reply, "reconfigured": wire.ReplyReconfig} {
		t.Run(name, func(t *testing.T) {
			onEach(t, cNetworks, func(t *testing.T, r *rig) {
				c := r.newC()
				request := c.takeRequest()
				require.Zero(t, request.Serial)
				require.Equal(t, r.tls == cOverRC.tls, len(lanesIn(request)) == 1)
				early, err := c.ep.StartSendTag(1, []byte("early"))
				require.NoError(t, err)
				require.False(t, early.Ready())

				c.reply(request, step)
				require.NoError(t, early.Wait(r.ctx()))
				require.Equal(t, append(wire.AppendTag(nil, 1), "early"...), c.expect(wire.IDTag).data)
				c.exercise()

				first := c.ep
				require.EqualValues(t, 1, c.takeRequest().Serial)
				require.NotSame(t, first, c.ep)
			})
		})
	}
}

func TestCrossedRequests(t *testing.T) {
	t.Run("the worker has the higher id", func(t *testing.T) {
		onEach(t, cNetworks, func(t *testing.T, r *rig) {
			c := r.newC()
			c.takeRequest()
			connected := c.ep
			require.Same(t, connected, c.initiate(1).ep)
			c.exercise()
		})
	})
	t.Run("C has the higher id", func(t *testing.T) {
		onEach(t, cNetworks, func(t *testing.T, r *rig) {
			c := r.newC()
			c.workerID = math.MaxUint64
			request := c.takeRequest()
			c.request(1)
			c.reply(request, wire.Reply)
			require.Empty(t, c.unread(), "the worker has answered the request that lost")
			c.exercise()
		})
	})
	t.Run("the reply overtakes C's request", func(t *testing.T) {
		c := newRig(t, cOverUD).newC().respond()
		c.out = c.dial()
		c.request(0)
		c.syncWireup()
		require.Same(t, c.ep, c.introduceWithoutID())
		require.Empty(t, c.unread())
	})
}

// syncWireup returns once the worker has handled the peer's wireup messages, which
// others may overtake there. It checks an endpoint that does not exist.
func (c *cPeer) syncWireup() {
	check := c.wireup(wire.Check)
	check.To = c.newID()
	c.send(wire.IDWireup, check.Append(nil))
	c.expectWireup(wire.Removed)
}

func TestBadRepliesEndTheWireup(t *testing.T) {
	for name, test := range map[string]struct {
		spoil  func(*cPeer, *wire.CWireup)
		status error
	}{
		"another worker": {func(_ *cPeer, m *wire.CWireup) { m.Address.Worker++ }, ucs.ErrRejected},
		"a lane that was not offered": {
			func(c *cPeer, m *wire.CWireup) { m.Address.Entries = c.entries(c.newLane(9).LaneAddress) }, ucs.ErrPeerFailed,
		},
		"a short address": {
			func(c *cPeer, m *wire.CWireup) {
				m.Address.Entries = c.entries(wire.LaneAddress{Lane: 1, Address: []byte{0}})
			},
			ucs.ErrUnreachable,
		},
		"no RC, where UD is only for wireup": {func(*cPeer, *wire.CWireup) {}, ucs.ErrUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			c := newRig(t, cOverRC).newC()
			c.takeRequest()
			reply := c.wireup(wire.Reply)
			test.spoil(c, reply)
			c.send(wire.IDWireup, reply.Append(nil))
			c.requireEnded(test.status)
		})
	}
}

func TestARequestForALaneThatWeLack(t *testing.T) {
	c := newRig(t, cOverUD).newC()
	missing := c.dialer.entry(wire.LaneAddress{Lane: 1, Address: []byte{0, 1, 2, 3}})
	missing.Name = wire.NameChecksum("dc_mlx5")
	c.out = c.dial()
	c.sendWireup(wire.Request, missing)
	c.expectWireup(wire.Removed)
}

func TestConnectingToACPeerThatIsGone(t *testing.T) {
	r := newRig(t, cOverTCP)
	c := r.newC()
	address := c.address()
	c.takeRequest()
	c.out.close()
	c.requireEnded(ucs.ErrPeerFailed)

	parsed, _, err := wire.ParseAddress(address, wire.Exported)
	require.NoError(t, err)
	parsed.Entries[0].Name = wire.NameChecksum("dc_mlx5")
	_, err = r.Worker.Connect(r.ctx(), parsed.Append(nil, wire.Exported))
	require.ErrorIs(t, err, ucs.ErrUnreachable)
}

func TestCRefusesTheConnection(t *testing.T) {
	// A socket that does not listen refuses, and keeps the port from other programs.
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Close(socket)) }()
	require.NoError(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(socket)
	require.NoError(t, err)

	c := newRig(t, cOverTCP).newC()
	address := wire.Address{Worker: c.workerID, Entries: c.entries()}
	binary.BigEndian.PutUint16(address.Entries[0].Interface, uint16(bound.(*unix.SockaddrInet4).Port))
	if c.ep, err = c.Worker.Connect(c.ctx(), address.Append(nil, wire.Exported)); err == nil {
		await(t, c.ep.Done(), "the end of the endpoint")
		err = c.ep.Err()
	}
	require.ErrorIs(t, err, ucs.ErrUnreachable)
}

func TestATruncatedWireupMessageEndsTheEndpoint(t *testing.T) {
	onEach(t, cNetworks, func(_ *testing.T, r *rig) {
		for _, c := range []*cPeer{r.newC().initiate(1), r.newC().respond()} {
			c.send(wire.IDWireup, []byte{byte(wire.Check)})
			c.requireEnded(ucs.ErrPeerFailed)
		}
	})
}

func TestANamelessPeerNamesItself(t *testing.T) {
	onEach(t, cNetworks, func(t *testing.T, r *rig) {
		c := r.newC().speakNameless()
		nameless := c.ep
		require.ErrorIs(t, nameless.SendTag(r.ctx(), 1, nil), ucs.ErrUnsupported)
		require.Same(t, nameless, c.initiate(1).ep)
		c.exercise()

		require.NoError(t, r.Worker.Close())
		for message, peer := range map[string]string{"endpoint opened": "unnamed", "endpoint named": nameless.Info().Peer} {
			require.Equal(t, 1, r.logs.FilterMessage(message).FilterField(zap.String("peer", peer)).Len(), message)
		}
	})
}

// Over UD each direction has a connection, so the worker cannot tell at first that
// C's messages belong to the endpoint that it is connecting.
func TestAMessageThatBeganNamelessIsCompleted(t *testing.T) {
	c := newRig(t, cOverUD).newC()
	request := c.takeRequest()
	connected := c.ep
	nameless := c.introduceWithoutID()
	require.NotSame(t, connected, nameless)
	l := newLoad(c.peer)
	l.eagerParts()
	c.reply(request, wire.Reply)
	require.NoError(t, nameless.Err())
	l.finishAll()
	await(t, nameless.Done(), "the end of the nameless endpoint")
}

func (c *cPeer) introduceWithoutID() *ucp.Endpoint {
	id := c.epID
	defer func() { c.epID = id }()
	c.epID = 0
	return c.introduce()
}

func TestCAnswersOnAnotherConnection(t *testing.T) {
	c := newRig(t, cOverTCP).newC().initiate(0)
	l := newLoad(c.peer)
	l.importMemory()
	for _, o := range []*operation{l.get(), l.atomic(), l.send(l.buffer), l.rendezvous(l.buffer)} {
		c.out = c.dial()
		l.finish(o)
	}
}

func TestRemovedAndCheck(t *testing.T) {
	onEach(t, cNetworks, func(t *testing.T, r *rig) {
		c := r.newC()
		c.initiate(1).sendWireup(wire.Check, c.entries()...)
		c.sync()
		require.Empty(t, c.unread(), "a live endpoint says nothing to a check")

		l := newLoad(c.peer).startAll()
		c.sendWireup(wire.Removed)
		c.requireEnded(ucs.ErrPeerFailed)
		l.abandon()
		for _, o := range l.operations {
			require.True(t, o.done == nil || o.err != nil, "%s has succeeded", o.name)
		}

		c.out = c.dial()
		c.sendWireup(wire.Check, c.entries()...)
		removed, _ := c.expectWireup(wire.Removed)
		require.Equal(t, c.epID, removed.From)
	})
}

func TestARefusedAccessEndsTheEndpoint(t *testing.T) {
	onEach(t, []network{cOverTCP, cOverUD}, func(t *testing.T, r *rig) {
		c := r.newC().initiate(0)
		l := newLoad(c.peer)
		c.send(wire.IDPut, wire.Put{Address: l.readOnly.Address, Endpoint: c.epID}.Append(nil), []byte{1})
		c.requireEnded(ucs.ErrPeerFailed)
		c.expectWireup(wire.Removed)
		l.requireBuffersKept()
		require.Empty(t, c.unread())
	})
}

func TestAClosedEndpointAnswersWithRemoved(t *testing.T) {
	onEach(t, cNetworks, func(t *testing.T, r *rig) {
		c := r.newC().initiate(1)
		c.requireDelivers()
		require.NoError(t, c.ep.Close())
		c.send(wire.IDTag, wire.AppendTag(nil, 1))
		c.expectWireup(wire.Removed)
		_, found, err := r.Worker.ProbeTag(1, ucp.ExactMask)
		require.NoError(t, err)
		require.False(t, found)
	})
}

func TestCIsPausedAndLosesNothing(t *testing.T) {
	onEach(t, cNetworks, func(_ *testing.T, r *rig) {
		c := r.newC().initiate(1)
		c.requirePaused()
	}, "UCX_MAX_UNEXPECTED=256K")
}

func TestAPauseFollowsCToItsLane(t *testing.T) {
	c := newRig(t, cOverRC, "UCX_MAX_UNEXPECTED=256K").newC()
	lanes := c.request(1)
	ud := c.out
	c.takeReply(lanes)
	early := ud.sendUntilPaused(0)
	c.sendWireup(wire.Ack)
	c.receiveNumbered(early, c.out.sendUntilPaused(1))
}

// requirePaused sends until the worker stops reading, and then receives it all.
func (p *peer) requirePaused() { p.receiveNumbered(p.out.sendUntilPaused(0)) }

// sendUntilPaused sends numbered messages, and returns how many found room.
func (l *link) sendUntilPaused(tag uint64) (sent uint64) {
	padding := make([]byte, min(l.maxMessage()-wire.TagHeader, largeSize)-8)
	for l.sendWithin(100*time.Millisecond, wire.IDTag, append(words(tag, sent), padding...)) == nil {
		sent++
		require.Less(l.peer.t, int(sent)*len(padding), 64<<20, "the worker never stops reading")
	}
	return sent
}

// receiveNumbered takes counts[tag] messages of each tag. It takes them as they have
// come, since those of one tag could keep the peer paused.
func (p *peer) receiveNumbered(counts ...uint64) {
	data, received := make([]byte, largeSize), make([]uint64, len(counts))
	for !slices.Equal(received, counts) {
		info, err := p.Worker.RecvTag(p.ctx(), 0, 0, data)
		require.NoError(p.t, err)
		require.Equal(p.t, received[info.Tag], le.Uint64(data))
		received[info.Tag]++
	}
	p.sync()
}

func TestRDMAWithC(t *testing.T) {
	r := newRig(t, cOverRC)
	c := r.newC()
	request := c.takeRequest()
	remote, err := c.ep.ImportC(c.memory) // before there is a lane for it
	require.NoError(t, err)
	c.reply(request, wire.Reply)

	// Messages would beat registering buffers of this size.
	data, got := r.mappedBuffer(largeSize), r.mappedBuffer(largeSize)
	copy(data, r.randomBytes(largeSize))
	require.NoError(t, remote.Put(r.ctx(), 8, data))
	require.NoError(t, remote.Get(r.ctx(), 8, got))
	require.Equal(t, data, got)
	require.Equal(t, data, c.ownBytes[8:][:largeSize])

	offer := wire.RTS{Endpoint: c.epID, Request: 5, Address: c.memory.Address + largeSize, Key: c.memory.Key}
	offer.Envelope = wire.Envelope{Tag: 1, Length: largeSize}
	c.send(wire.IDRTS, offer.Append(nil))
	_, err = r.Worker.RecvTag(r.ctx(), 1, ucp.ExactMask, got)
	require.NoError(t, err)
	require.Equal(t, c.ownBytes[largeSize:], got)
	require.Equal(t, wire.RndvAck{Request: 5, Length: largeSize}, expectParsed(c.peer, wire.IDATS, wire.ParseRndvAck))

	send, err := c.ep.StartSendTag(2, data)
	require.NoError(t, err)
	fetch := wire.RTR{Receiver: 6, Address: c.memory.Address, Length: largeSize, Key: c.memory.Key}
	fetch.Sender = expectParsed(c.peer, wire.IDRTS, wire.ParseRTS).Request
	c.send(wire.IDRTR, fetch.Append(nil))
	require.Equal(t, wire.RndvAck{Request: 6, Length: largeSize}, expectParsed(c.peer, wire.IDATP, wire.ParseRndvAck))
	require.NoError(t, send.Wait(r.ctx()))
	require.Equal(t, data, c.ownBytes[:largeSize])
	require.Empty(t, c.unread(), "something travelled as messages")
	r.checkAndClose()
}

func TestImportCRefusesBadRegions(t *testing.T) {
	c := newRig(t, cOverTCP).newC().initiate(0)
	for _, spoil := range []func(*ucp.CRegion){
		func(r *ucp.CRegion) { r.Address = 0 },
		func(r *ucp.CRegion) { r.Address = math.MaxUint64 },
		func(r *ucp.CRegion) { r.Length = 0 },
		func(r *ucp.CRegion) { r.Key = r.Key[:4] },
	} {
		region := c.memory
		spoil(&region)
		_, err := c.ep.ImportC(region)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	native := connectNative(responder)(newRig(t, network{tls: "tcp"}))
	_, err := native.ep.ImportC(c.memory)
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func TestCIsRefusedWithoutTheOption(t *testing.T) {
	r := newRig(t, network{tls: "tcp"})
	await(t, r.newC().dial().ended, "the refusal")

	client := r.newClient()
	client.write(wire.Frame{Data: client.greeting().Append(nil)})
	require.True(t, client.read().Rejected)

	server := r.newServer()
	server.read()
	server.write(wire.Frame{Data: server.greeting().Append(nil)})
	server.requireDialFails(ucs.ErrRejected)
}
