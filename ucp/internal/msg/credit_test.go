package msg

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

func TestAnUnfinishedMessageGivesCNoEndlessRoom(t *testing.T) {
	h := coretest.New(t, func(w *core.Worker) { Register(w) })
	ce, _ := h.Connect(t, 0)
	h.Lock() // so that the pause does not come first
	defer h.Unlock()
	window, data := &stateOf(ce).window, make([]byte, 64<<10)
	const elsewhere = core.MaxOverrun - 1<<20 // spares the test that memory
	window.stored += elsewhere

	held, limit := elsewhere, h.Settings.Window+core.MaxOverrun
	for message := uint64(1); ce.Err() == nil && held <= limit; message++ {
		ce.Dispatch(wire.IDTagFirst, append(wire.AppendTagFirst(nil, 1, 1<<40, message), data[:100]...))
		ce.Dispatch(wire.IDTagMore, append(wire.Part{Of: message, Offset: 100}.Append(nil), data[100:]...))
		held += len(data)
	}
	require.Greater(t, held, limit)
	require.ErrorContains(t, ce.Err(), "far more unmatched data than UCX_MAX_UNEXPECTED")
	h.Progress()
	require.Equal(t, elsewhere, window.stored)
}

func TestASendWaitsForCreditWithoutPolling(t *testing.T) {
	h := coretest.New(t, func(w *core.Worker) { Register(w) })
	ce, conn := h.Connect(t, core.NativeCaps)
	h.Do(func() { stateOf(ce).credit = quota{} })
	request, err := StartSendShort(ce, wire.IDTag, 7, []byte("data"))
	require.NoError(t, err)
	require.Empty(t, conn.Sent())
	h.Do(func() { require.False(t, ce.Scheduled()) })

	credit := (&quota{1, 4}).asCredit()
	conn.Deliver(coretest.Packet{ID: wire.IDControl, Data: credit.Append(nil)})
	require.NoError(t, request.Wait(t.Context()))
	require.Equal(t, []coretest.Packet{{ID: wire.IDTag, Data: append(wire.AppendTag(nil, 7), "data"...)}}, conn.Sent())
}
