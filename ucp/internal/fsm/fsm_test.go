package fsm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/fsm"
)

func TestOnlyListedTransitionsHappen(t *testing.T) {
	table := fsm.New(map[uint8][]uint8{0: {1, 2}, 1: {2}})
	var state uint8
	table.Move(&state, 1)
	require.False(t, table.Allows(state, 1))
	require.PanicsWithError(t, "ucp: internal error: state 0 cannot follow state 1", func() { table.Move(&state, 0) })
	table.Move(&state, 2)
	require.EqualValues(t, 2, state)
}
