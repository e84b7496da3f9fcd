package perf

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachSideCountsTheAllocationsOfItsRound(t *testing.T) {
	const n = 5000
	pair := newPair(t, Params{Test: "tag_lat", Size: 8})
	require.NoError(t, pair.play(n))
	assert.Less(t, pair.client.allocations.client, uint64(n/4))
	assert.Less(t, pair.client.allocations.server, uint64(n/4))

	// The sides share this process. Between two exchanges, both rounds are under way.
	var kept [n]*[64]byte
	exchange := pair.server.round
	pair.server.round = func(uint64) error {
		if err := exchange(1); err != nil {
			return err
		}
		for i := range kept {
			kept[i] = new([64]byte)
		}
		return exchange(1)
	}
	require.NoError(t, pair.play(2))
	assert.GreaterOrEqual(t, pair.client.allocations.client, uint64(n))
	assert.GreaterOrEqual(t, pair.client.allocations.server, uint64(n))
}
