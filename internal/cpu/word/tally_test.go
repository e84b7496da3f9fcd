package word

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTallyLosesNothing(t *testing.T) {
	const goroutines = 3
	// The first overflows a slot's count, and the second its sum.
	for _, c := range []struct{ times, size int }{{3 << countBits / 2, 3}, {1000, 1 << 36}} {
		var (
			tally Tally
			wg    sync.WaitGroup
		)
		for range goroutines {
			wg.Go(func() {
				for range c.times {
					if tally.Add(c.size) {
						tally.Totals()
					}
				}
			})
		}
		wg.Wait()
		count, sum := tally.Totals()
		require.Equal(t, [2]int{goroutines * c.times, goroutines * c.times * c.size}, [2]int{int(count), int(sum)})
	}
}
