package perf

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryGoroutineDeliversItsOwnBuffer(t *testing.T) {
	pair := newPair(t, Params{Test: "tag_bw", Size: 1, Threads: 4})
	copy(pair.client.local, []byte{1, 2, 3, 4})
	require.NoError(t, pair.play(1))
	assert.ElementsMatch(t, []byte{1, 2, 3, 4}, pair.server.exposed)
}

func TestOneFailureStopsTheTeam(t *testing.T) {
	pair := newPair(t, Params{Test: "tag_bw", Size: 8, Threads: 4})
	broken := errors.New("broken")
	pair.server.team.members[2].round = func(uint64) error { return broken }
	// With no client at work, the other three wait for messages.
	assert.ErrorIs(t, pair.server.team.round(1), broken)
}
