package memcopy

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// trial copies in four parts, each taking what cost says, until a method has won.
func trial(whole int, cost func(m method, number int) time.Duration) method {
	c := choice{methods: []method{vector, ahead, repeat}, best: make([]float64, 3)}
	for c.winner.Load() == 0 {
		m, number := c.next(whole)
		c.record(number, whole/4, whole, cost(m, number))
	}
	return method(c.winner.Load() - 1)
}

func TestTheFastestMethodWinsDespiteNoise(t *testing.T) {
	for _, fastest := range []method{vector, ahead, repeat} {
		require.Equal(t, fastest, trial(1<<20, func(m method, number int) time.Duration {
			switch {
			case number < 10: // page faults
				return time.Second
			case m == fastest:
				return 80
			case number%turnCopies == 0: // it gains from what the one before has left in the cache
				return 10
			}
			return 100
		}))
	}
}

func TestANarrowLeadChangesNothing(t *testing.T) {
	require.Equal(t, vector, trial(1<<20, func(m method, _ int) time.Duration { return 1000 - time.Duration(m) }))
}

func TestCopiesAreRightDuringATrial(t *testing.T) {
	const size = minStreamed + 77
	src, dst := noise(size), make([]byte, size)
	for range rounds*turnCopies*(len(cached)+1) + 1 {
		clear(dst)
		Copy(dst, src)
		require.True(t, bytes.Equal(src, dst))
	}
	require.Equal(t, len(cached) > 1, ownLines.forSize(size).winner.Load() != 0)
}

func TestCopiesToARingAreRightAndHaveATrialOfTheirOwn(t *testing.T) {
	const size = 5*minTimed + 77
	src, dst := noise(size), make([]byte, size)
	for range ringWarmUp/size + rounds*turnCopies*len(cached) + 2 {
		clear(dst)
		ToRing(dst, src)
		require.True(t, bytes.Equal(src, dst))
	}
	require.Equal(t, len(cached) > 1, readLines.forSize(size).winner.Load() != 0)
}
