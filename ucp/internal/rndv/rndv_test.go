package rndv_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
	"github.com/ucxgo/ucxgo/ucp/internal/rndv"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

const (
	peerRequest = 77
	peerBase    = 4096
	tag         = 5
)

// script is an endpoint whose peer is the test.
type script struct {
	*coretest.Harness
	t        *testing.T
	messages *msg.Worker
	endpoint *core.Endpoint
	conn     *coretest.Conn
}

func newScript(t *testing.T, caps core.Caps) *script {
	t.Helper()
	s := &script{t: t}
	s.Harness = coretest.New(t, func(w *core.Worker) {
		rma.Register(w, nil)
		s.messages = msg.Register(w)
		rndv.Register(w, s.messages)
	})
	s.endpoint, s.conn = s.Connect(t, caps)
	return s
}

// expect returns the next messages, which must have these ids.
func (s *script) expect(ids ...uint8) (packets []coretest.Packet) {
	s.t.Helper()
	for end := time.Now().Add(10 * time.Second); len(packets) < len(ids) && time.Now().Before(end); {
		packets = append(packets, s.conn.Sent()...)
	}
	var got []uint8
	for _, p := range packets {
		got = append(got, p.ID)
	}
	require.Equal(s.t, ids, got)
	return packets
}

// receiveByGet announces a message, and completes the get that reads it.
func (s *script) receiveByGet(buf []byte, payload string) (request core.Handle, confirm wire.RTR) {
	s.t.Helper()
	request, _, err := s.messages.StartRecvTag(tag, math.MaxUint64, buf)
	require.NoError(s.t, err)
	rts := wire.RTS{
		Envelope: wire.Envelope{Tag: tag, Length: uint64(len(payload))},
		Endpoint: s.endpoint.ID(), Request: peerRequest, Address: peerBase, Key: coretest.PeerKey(peerBase, len(payload)),
	}
	s.conn.Deliver(coretest.Packet{ID: wire.IDRTS, Data: rts.Append(nil)})
	s.conn.Complete(s.t, func(local []byte) { copy(local, payload) })

	sent := s.expect(wire.IDATS, wire.IDRTR)
	ats, _ := wire.ParseRndvAck(sent[0].Data)
	confirm, _ = wire.ParseRTR(sent[1].Data)
	last := uint64(len(payload) - 1)
	require.Equal(s.t, wire.RndvAck{Request: peerRequest, Length: last}, ats)
	require.Equal(s.t, [2]uint64{last, 1}, [2]uint64{confirm.Offset, confirm.Length})
	require.False(s.t, request.Ready(), "the get alone does not show that the send still lasted")
	return request, confirm
}

func TestAGetCountsOnceTheSenderHasConfirmedIt(t *testing.T) {
	s, buf := newScript(t, core.NativeCaps), make([]byte, 8)
	request, confirm := s.receiveByGet(buf, "original")
	part := wire.Part{Of: confirm.Receiver, Offset: confirm.Offset}
	s.conn.Deliver(coretest.Packet{ID: wire.IDData, Data: append(part.Append(nil), 'l')})
	require.NoError(t, request.Wait(t.Context()))
	require.Equal(t, "original", string(buf))
}

func TestAGetThatOvertookTheEndOfItsSendFails(t *testing.T) {
	s := newScript(t, core.NativeCaps)
	request, confirm := s.receiveByGet(make([]byte, 8), "scribble")
	refusal := wire.RndvAck{Request: confirm.Receiver, Status: wire.StatusCanceled}
	s.conn.Deliver(coretest.Packet{ID: wire.IDATP, Data: refusal.Append(nil)})
	require.ErrorContains(t, request.Wait(t.Context()), "the sender gave the message up")
	s.Do(func() { require.NoError(t, s.endpoint.Usable()) })
}

// giveUpSend gives up a send whose RTS has a key, while the peer says nothing.
func (s *script) giveUpSend() wire.RTS {
	s.t.Helper()
	s.Domain.OnCall = func() { s.Stats() } // which takes the lock
	request, err := msg.StartSend(s.endpoint, &msg.Outgoing{Tag: tag, Data: mem.Contiguous([]byte("original")), Sync: true})
	require.NoError(s.t, err)
	rts, _ := wire.ParseRTS(s.expect(wire.IDRTS)[0].Data)
	require.NotEmpty(s.t, rts.Key)
	require.EqualValues(s.t, 1, s.Domain.Open.Load())

	ended, cancel := context.WithCancel(s.t.Context())
	cancel()
	require.ErrorIs(s.t, request.Wait(ended), context.Canceled)
	require.Zero(s.t, s.Domain.Open.Load(), "the key is revoked before the buffer is returned")
	return rts
}

func TestASendThatWasGivenUpConfirmsNothing(t *testing.T) {
	s := newScript(t, core.NativeCaps)
	rts := s.giveUpSend()
	steps := s.expect(wire.IDControl, wire.IDControl)
	require.Equal(t, []wire.Kind{wire.Withdraw, wire.Recall}, []wire.Kind{wire.Kind(steps[0].Data[0]), wire.Kind(steps[1].Data[0])})

	confirm := wire.RTR{Sender: rts.Request, Receiver: peerRequest, Offset: 7, Length: 1}
	s.conn.Deliver(coretest.Packet{ID: wire.IDRTR, Data: confirm.Append(nil)})
	answer, _ := wire.ParseRndvAck(s.expect(wire.IDATP)[0].Data)
	require.Equal(t, wire.RndvAck{Request: peerRequest, Status: wire.StatusCanceled}, answer)
}

func TestGivingUpASendEndsTheEndpointOfAPeerThatCannotBeTold(t *testing.T) {
	s := newScript(t, 0)
	s.giveUpSend()
	<-s.endpoint.Done()
	require.ErrorContains(t, s.endpoint.Err(), "cannot be told that a send was given up")
}

func TestAnRTRWithNoAddressAndNoLengthAsksForEverything(t *testing.T) {
	for _, payload := range []string{"", "original"} {
		s := newScript(t, 0)
		request, err := msg.StartSend(s.endpoint, &msg.Outgoing{Tag: tag, Data: mem.Contiguous([]byte(payload)), Sync: true})
		require.NoError(t, err)
		rts, _ := wire.ParseRTS(s.expect(wire.IDRTS)[0].Data)
		rtr := wire.RTR{Sender: rts.Request, Receiver: peerRequest}
		s.conn.Deliver(coretest.Packet{ID: wire.IDRTR, Data: rtr.Append(nil)})
		require.Equal(t, append(wire.Part{Of: peerRequest}.Append(nil), payload...), s.expect(wire.IDData)[0].Data)
		require.NoError(t, request.Wait(t.Context()))
	}
}

func TestAPeerCannotNameAnothersSend(t *testing.T) {
	s := newScript(t, core.NativeCaps)
	_, other := s.Connect(t, core.NativeCaps)
	request, err := msg.StartSend(s.endpoint, &msg.Outgoing{Tag: tag, Sync: true})
	require.NoError(t, err)
	rts, _ := wire.ParseRTS(s.expect(wire.IDRTS)[0].Data)
	ats := coretest.Packet{ID: wire.IDATS, Data: wire.RndvAck{Request: rts.Request}.Append(nil)}
	other.Deliver(ats)
	require.False(t, request.Ready())
	s.conn.Deliver(ats)
	require.NoError(t, request.Wait(t.Context()))
}

func TestADeliveredSendSucceedsThoughThePeerClosesDuringItsRevocation(t *testing.T) {
	s := newScript(t, core.NativeCaps)
	request, err := msg.StartSend(s.endpoint, &msg.Outgoing{Tag: tag, Data: mem.Contiguous([]byte("original")), Sync: true})
	require.NoError(t, err)
	rts, _ := wire.ParseRTS(s.expect(wire.IDRTS)[0].Data)
	require.NotEmpty(t, rts.Key)
	goodbye := wire.Control{Kind: wire.Goodbye}
	s.conn.Deliver(
		coretest.Packet{ID: wire.IDATS, Data: wire.RndvAck{Request: rts.Request, Length: rts.Length}.Append(nil)},
		coretest.Packet{ID: wire.IDControl, Data: goodbye.Append(nil)},
	)
	require.NoError(t, request.Wait(t.Context()))
	require.Zero(t, s.Domain.Open.Load())
}
