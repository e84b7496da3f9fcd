package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseCost(t *testing.T) {
	r, err := parseCost("0.0925 2048 3\n")
	require.NoError(t, err)
	assert.Equal(t, reading{usec: 0.0925, iterations: 2048, clientAllocs: 3}, r)
	for _, bad := range []string{"", "0.1 2048\n", "-0.01 2048 0\n", "NaN 2048 0\n", "0.1 0 0\n", "UCX WARN\n0.1 2048 0\n"} {
		_, err := parseCost(bad)
		assert.Error(t, err, bad)
	}
}

func TestCostRowsAreNamedByTheirBurst(t *testing.T) {
	b := bench{rows: regexp.MustCompile("^rc_mlx5 get 8 B")}
	sections, err := b.chosen()
	require.NoError(t, err)
	require.Len(t, sections, 1)
	require.Len(t, sections[0].rows, 2)
	assert.Equal(t, "rc_mlx5 get 8 B x1", sections[0].rows[0].String())
	assert.Equal(t, "rc_mlx5 get 8 B x32", sections[0].rows[1].String())
}
