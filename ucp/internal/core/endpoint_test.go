package core_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// recorder returns a harness that records the messages with id 2.
func recorder(t *testing.T, environ ...string) (h *coretest.Harness, received *[]string) {
	t.Helper()
	received = new([]string)
	return coretest.New(t, func(w *core.Worker) {
		w.Handle(core.Handler{Receive: func(_ *core.Endpoint, _ uint8, data []byte) bool {
			*received = append(*received, string(data))
			return true
		}}, 2)
	}, environ...), received
}

func message(text string) coretest.Packet { return coretest.Packet{ID: 2, Data: []byte(text)} }

func TestAnEndpointOutlivesItsMessageLane(t *testing.T) {
	h, received := recorder(t)
	e, old := h.Connect(t, core.NativeCaps)
	var replacement *coretest.Conn
	h.Do(func() {
		old.Room = 0
		old.Lane.Queue(2, []byte("waiting"))
		replacement = h.AddLane(t, e)
		e.ReplaceLane(old.Lane, replacement.Lane)
		e.LanesChanged()
	})
	require.Equal(t, []coretest.Packet{message("waiting")}, replacement.Sent())
	replacement.Deliver(message("answer"))
	h.Do(func() {
		require.True(t, old.Closed)
		require.Equal(t, core.LaneSet(1), e.OpenLaneSet())
		require.Equal(t, []string{"answer"}, *received)
		require.NoError(t, e.Usable())
	})
}

func TestAnotherLanesEndOvertakesNoMessage(t *testing.T) {
	h, received := recorder(t, "UCX_PEER_TIMEOUT=1h")
	e, messages := h.Connect(t, core.NativeCaps)
	var second *coretest.Conn
	h.Do(func() { second = h.AddLane(t, e) })

	second.Fail(ucs.ErrPeerFailed)
	h.Do(func() { require.ErrorIs(t, e.Usable(), ucs.ErrPeerFailed) })
	messages.Deliver(message("last"), coretest.Packet{ID: wire.IDControl, Data: []byte{byte(wire.Goodbye)}}, message("late"))
	<-e.Done()
	require.Equal(t, core.ErrGoodbye, e.Err())
	require.Equal(t, []string{"last"}, *received)
	require.True(t, messages.Closed && second.Closed)
}

func TestAnotherLanesEndEndsTheEndpointInTime(t *testing.T) {
	h, _ := recorder(t, "UCX_PEER_TIMEOUT=80ms")
	e, _ := h.Connect(t, core.NativeCaps)
	var second *coretest.Conn
	h.Do(func() { second = h.AddLane(t, e) })
	second.Fail(io.ErrUnexpectedEOF)
	<-e.Done()
	require.ErrorIs(t, e.Err(), io.ErrUnexpectedEOF)
}

func TestAHiddenEndpointEndsWithAnyLaneAtOnce(t *testing.T) {
	h, _ := recorder(t, "UCX_PEER_TIMEOUT=24h")
	e, _ := h.Connect(t, core.NativeCaps)
	var second *coretest.Conn
	h.Do(func() {
		e.Hide(true)
		second = h.AddLane(t, e)
	})
	second.Fail(io.ErrUnexpectedEOF)
	<-e.Done()
	require.ErrorIs(t, e.Err(), io.ErrUnexpectedEOF)
}

func TestTheFirstFailureStands(t *testing.T) {
	h, _ := recorder(t)
	e, _ := h.Connect(t, core.NativeCaps)
	h.Do(func() {
		e.FailAfterMessages(io.EOF)
		require.True(t, e.Receiving())
		e.Fail(ucs.ErrTimeout)
		require.False(t, e.Receiving())
		e.FailAfterMessages(ucs.ErrLimit)
		e.Establish()
		require.False(t, e.Receiving())
	})
	<-e.Done()
	require.Equal(t, io.EOF, e.Err())
	require.EqualValues(t, 1, h.Stats().FailedEndpoints)
}

func TestAMessageWithNoHandlerIsAViolation(t *testing.T) {
	for _, id := range []uint8{0, 30, 32, 255} {
		h, _ := recorder(t)
		e, conn := h.Connect(t, core.NativeCaps)
		conn.Deliver(coretest.Packet{ID: id})
		<-e.Done()
		require.ErrorContains(t, e.Err(), fmt.Sprintf("a bad message of type %d", id))
	}
}
