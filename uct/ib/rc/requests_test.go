package rc

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRequestsKeepTheirOrderAsTheQueueGrows(t *testing.T) {
	for _, start := range []uint32{0, 3, math.MaxInt32 - 5, math.MaxUint32 - 5} {
		q := requests{head: start, tail: start}
		var pushed, popped serial
		pop := func() {
			popped++
			r := q.at(q.head)
			require.Equal(t, request{serial: popped, buffer: buffer(popped)}, *r)
			*r = request{}
			q.head++
		}
		for range 100 { // the head moves too, so the requests lie across the ring's end
			if q.full() {
				q.grow()
			}
			pushed++
			r := q.push(pushed, nil)
			require.Equal(t, noBuffer, r.buffer)
			r.buffer = buffer(pushed)
			if pushed%3 == 0 {
				pop()
			}
		}
		require.Len(t, q.ring, 128)
		for !q.empty() {
			pop()
		}
		require.Equal(t, pushed, popped)
	}
}

func TestOnlyOutstandingSerialsAreAwaited(t *testing.T) {
	for _, completed := range []serial{0, math.MaxInt32 - 1, math.MaxUint32 - 1, math.MaxUint32} {
		e := endpoint{completed: completed, added: completed + 3}
		for ahead := -2; ahead <= 5; ahead++ {
			s := completed + serial(ahead)
			require.Equal(t, ahead >= 1 && ahead <= 3, e.awaits(s), "%d after %#x", ahead, completed)
			require.Equal(t, ahead >= 1, s.after(completed), "%d after %#x", ahead, completed)
		}
		e.completed = e.added
		require.False(t, e.awaits(e.added) || e.awaits(e.added+1))
	}
}
