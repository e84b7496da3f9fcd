package pathtest_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestAtomicsMadeOfCompareSwapsMoveToEmulationOnce(t *testing.T) {
	t.Parallel()
	const count, first = 8, 100
	h := newTwoHosts(t, 1, false, ucp.Options{AllowEmulation: true})
	mem, remote := h.region(0, 8)
	binary.LittleEndian.PutUint32(mem.Bytes(), first)
	startAll := func(start func() (ucp.Future[uint32], error)) (started []ucp.Future[uint32]) {
		for range count {
			request, err := start()
			require.NoError(t, err)
			started = append(started, request)
		}
		return started
	}
	// These leave requests for reuse whose last try has failed.
	for _, request := range startAll(func() (ucp.Future[uint32], error) { return remote.StartCompareSwap32(0, 1, 2) }) {
		_, err := request.Wait(h.ctx)
		require.NoError(t, err)
	}

	h.fabric.Pause()
	adds := startAll(func() (ucp.Future[uint32], error) { return remote.StartAtomic32(0, ucp.OpAdd, 1) })
	h.setPort(0, 0, false)
	h.fabric.Resume()
	var got, want []uint32
	for _, request := range adds {
		old, err := request.Wait(h.ctx)
		if !errors.Is(err, ucs.ErrOutcomeUnknown) { // as for the one on the wire, whose guess is wrong
			require.NoError(t, err)
			got, want = append(got, old), append(want, uint32(first+len(want)))
		}
	}
	require.NoError(t, h.eps[0].Flush(h.ctx))
	require.GreaterOrEqual(t, len(got), count-1)
	require.ElementsMatch(t, want, got)
	require.EqualValues(t, first+len(got), binary.LittleEndian.Uint32(mem.Bytes()))
}
