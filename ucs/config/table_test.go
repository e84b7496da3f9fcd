package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDefaults(t *testing.T) {
	for _, c := range []*Config{nil, load(t, Options{})} {
		assert.EqualValues(t, 64, rcInline.Get(c))
		assert.EqualValues(t, 64, inlineKey.Via(verbsTable).Get(c))
		assert.Zero(t, inlineKey.Via(udTable).Get(c))
		assert.Equal(t, time.Second, waitKey.Get(c))
		assert.True(t, verbsSL.Source(c).IsDefault())
		assert.Equal(t, "default", verbsSL.Source(c).String())
	}
	assert.Equal(t, "UCX_RC_VERBS_SL", verbsSL.Name())
	assert.Equal(t, "UCX_TLS", tlsKey.Name())
}

func TestParentsValueBeatsChildsDefault(t *testing.T) {
	assert.EqualValues(t, 32, rcInline.Get(load(t, Options{Environ: []string{"UCX_IB_RX_INLINE=32"}})))
}

func TestLocalKeysHaveOneName(t *testing.T) {
	c := load(t, Options{Environ: []string{"UCX_IB_GID_INDEX=3", "UCX_RC_GID_INDEX=4", "UCX_RC_FORK_INIT=y"}})
	assert.Equal(t, Auto[int]{Value: 3}, gidKey.Get(c))
	assert.Equal(t, "try", forkKey.Get(c))
	assert.Len(t, c.Warnings(), 2)
}

func TestGetSharesNothing(t *testing.T) {
	c := load(t, Options{})
	clear(rndvKey.Get(c))
	assert.Equal(t, []Auto[uint64]{{Auto: true}}, rndvKey.Get(c))
}

func TestProgrammingMistakesPanic(t *testing.T) {
	table := NewTable("X", "X", nil)
	key := Declare(table, "A", "1", Int(0, 1), "")
	assert.Panics(t, func() { Declare(table, "A", "1", Int(0, 1), "") })
	assert.Panics(t, func() { Declare(table, "B", "2", Int(0, 1), "") })
	assert.Panics(t, func() { key.Override(NewTable("Y", "Y", table), "2") })
	assert.Panics(t, func() { key.Override(table, "0") })
	assert.Panics(t, func() { key.Via(rcTable) })
	assert.Panics(t, func() { forkKey.Via(rcTable) })
	assert.PanicsWithValue(t, "config: the table of UCX_X_A was not given to Load", func() { key.Get(load(t, Options{})) })
}
