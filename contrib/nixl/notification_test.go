package nixl_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// stranger returns an endpoint to p from a worker that is no agent.
func (p *party) stranger(o ucp.Options) *ucp.Endpoint {
	ep, err := gtest.NewNode(p.t, o).Worker.Connect(p.ctx, p.Address())
	require.NoError(p.t, err)
	return ep
}

func TestLongNotificationsNeedNoReceiver(t *testing.T) {
	a, b := newPair(t, "UCX_RNDV_THRESH=0")
	a.load(b.Metadata())
	messages := []string{strings.Repeat("long", 4<<20), "short"}
	for _, m := range messages {
		require.NoError(t, a.Notify(a.ctx, "b", []byte(m)))
	}
	require.NoError(t, a.Close())
	for _, m := range messages {
		b.expect("a", m)
	}
}

func TestUnreadNotificationsHoldTheSenderBack(t *testing.T) {
	a, b := newPair(t, "UCX_MAX_UNEXPECTED=256k")
	a.load(b.Metadata())
	const room = 1024
	for i := range room {
		require.NoError(t, a.Notify(a.ctx, "b", []byte(strconv.Itoa(i))))
	}
	require.ErrorIs(t, a.Notify(a.soon(), "b", []byte("one too many")), context.DeadlineExceeded)
	for i := range room {
		b.expect("a", strconv.Itoa(i))
	}
	require.NoError(t, a.Notify(a.ctx, "b", []byte("more")))
	b.expect("a", "more")
}

func TestMalformedNotificationsAreDropped(t *testing.T) {
	a := newParty(t, "a", overTCP())
	ep, good := a.stranger(overTCP()), nixl.EncodeNotification("unknown", []byte("hello"))
	for _, payload := range [][]byte{nil, good[:len(good)-1], nixl.EncodeNotification("", nil)} {
		require.NoError(t, ep.SendActive(a.ctx, 0, nil, payload))
	}
	require.NoError(t, ep.SendActive(a.ctx, 1, nil, nixl.EncodeNotification("old", nil)))
	huge, err := ep.StartSendActive(0, nil, make([]byte, 17<<20))
	require.NoError(t, err)
	require.NoError(t, ep.SendActive(a.ctx, 0, nil, good))
	a.expect("unknown", "hello")
	require.NoError(t, huge.Wait(a.ctx))
	require.Contains(t, a.logs.All()[0].ContextMap()["error"], "bad notification")
}

func TestAStalledSenderHoldsUpOnlyItself(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := newParty(t, "a", onFabric(fabric, "ud_v")), newParty(t, "b", onFabric(fabric, "ud_v"))
	b.load(a.Metadata())
	ep := a.stranger(onFabric(fabric, "ud_v"))

	// Its rendezvous begins, and the next messages overtake the payload.
	fabric.DropIf(func(p ibmock.Packet) bool { return len(p.Payload) > 900 })
	long := strings.Repeat("long", 5000)
	send, err := ep.StartSendActive(0, nil, nixl.EncodeNotification("slow", []byte(long)))
	require.NoError(t, err)
	const behind = 1100
	for i := range behind {
		require.NoError(t, ep.SendActive(a.ctx, 0, nil, nixl.EncodeNotification("slow", []byte(strconv.Itoa(i)))))
	}
	a.until("all messages", func() bool { return a.Stats().Received.Ops == 1+behind })
	_, err = a.Receive(a.soon())
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, b.Notify(b.ctx, "a", []byte("meanwhile")))
	a.expect("b", "meanwhile")

	fabric.DropIf(nil)
	a.expect("slow", long)
	for i := range behind {
		a.expect("slow", strconv.Itoa(i))
	}
	require.NoError(t, send.Wait(a.ctx))
	require.NoError(t, b.Notify(b.ctx, "a", []byte("afterwards")))
	a.expect("b", "afterwards")
}

func TestStalledLongNotificationsLetShortOnesPass(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	a, b := newParty(t, "a", onFabric(fabric, "ud_v")), newParty(t, "b", onFabric(fabric, "ud_v"))
	b.load(a.Metadata())
	var stalled []*ucp.Endpoint
	for range 5 {
		stalled = append(stalled, a.stranger(onFabric(fabric, "ud_v")))
	}
	fabric.DropIf(func(p ibmock.Packet) bool { return len(p.Payload) > 900 })
	long := make([]byte, 16<<20)
	var sends []ucp.Request
	for _, ep := range stalled {
		send, err := ep.StartSendActive(0, nil, long)
		require.NoError(t, err)
		sends = append(sends, send)
	}
	a.until("their starts", func() bool { return a.Stats().Received.Ops == 5 })
	require.NoError(t, b.Notify(b.ctx, "a", []byte("meanwhile")))
	a.expect("b", "meanwhile")
	require.Equal(t, 64<<20, a.Reading())

	for _, send := range sends {
		require.ErrorIs(t, send.Wait(a.soon()), context.DeadlineExceeded)
	}
	fabric.DropIf(nil)
	a.until("the room to be free again", func() bool {
		_, err := a.Receive(a.soon())
		return err != nil && a.Reading() == 0
	})
}
