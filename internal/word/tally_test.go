package word

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// addAtDepth makes the stack grow, and so move.
func addAtDepth(t *Tally, depth, times int) byte {
	var frame [512]byte
	if depth > 0 {
		frame[depth] = addAtDepth(t, depth-1, times)
	}
	for range times {
		t.Add(3)
	}
	return frame[depth]
}

func TestTallyLosesNothing(t *testing.T) {
	const rounds, goroutines, depth, times = 20, 16, 20, 1000
	for range rounds {
		var (
			tally Tally
			wg    sync.WaitGroup
		)
		wg.Go(runtime.GC) // which shrinks stacks
		for range goroutines {
			wg.Go(func() { addAtDepth(&tally, depth, times) })
		}
		wg.Wait()
		count, sum := tally.Totals()
		require.Equal(t, [2]uint64{goroutines * (depth + 1) * times, 3 * count}, [2]uint64{count, sum})
	}
}
