package perf

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMismatchFindsAnyWrongBit(t *testing.T) {
	for size := 1; size <= 50; size++ {
		b := make([]byte, size)
		fill(b, 7)
		at, _ := mismatch(b, 7)
		require.Equal(t, -1, at)
		for bit := range size * 8 {
			right := b[bit/8]
			b[bit/8] ^= 1 << (bit % 8)
			at, reported := mismatch(b, 7)
			require.Equal(t, bit/8, at)
			require.Equal(t, right, reported)
			b[at] = right
		}
	}
}

func TestEveryByteChangesWithTheGeneration(t *testing.T) {
	old, next := make([]byte, 99), make([]byte, 99)
	for generation := range 256 {
		fill(old, uint8(generation))
		fill(next, uint8(generation+1))
		for i := range old {
			require.NotEqual(t, old[i], next[i])
		}
	}
}

func TestMismatchFindsMisplacedData(t *testing.T) {
	b := make([]byte, 1<<17)
	fill(b, 1)
	for shift := 1; shift < len(b); shift *= 2 {
		at, _ := mismatch(b[shift:shift+8], 1)
		require.NotEqual(t, -1, at, shift)
	}
}
