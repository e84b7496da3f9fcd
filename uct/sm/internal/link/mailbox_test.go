package link

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/ring"
)

func TestWithdrawnQueriesDoNotPileUp(t *testing.T) {
	f := newFixture(t)
	near, far := f.connect()
	for range 100 * window {
		withdraw, err := near.Ask(Query{}, near)
		require.NoError(t, err)
		withdraw()
	}
	near.mu.Lock()
	held := near.unsent.Len() + len(near.askers)
	near.mu.Unlock()
	require.LessOrEqual(t, held, window)

	last := new(end)
	_, err := near.Ask(Query{Key: 7}, last)
	require.NoError(t, err)
	far.Admit()
	f.until("the answer", func() bool { return len(last.granted) > 0 })
	require.Equal(t, []uint64{7}, last.granted)
}

func FuzzPackets(f *testing.F) {
	for _, p := range [][]byte{
		helloPacket(ring.MinSize), Query{Key: 1}.packet(), answerPacket(statusOK, Grant{}), {kindBell}, {kindRefuse, statusLimit},
	} {
		f.Add(p)
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		if size, ok := parseHello(p); ok {
			require.Equal(t, p, helloPacket(size))
			require.LessOrEqual(t, size, ring.MaxSize)
		}
		var l Link
		l.askers = []Asker{new(end)}
		for n := 0; len(p) > 0 && n < 2*window && l.sort(&inbox{packet: p}) == nil; n++ {
			require.LessOrEqual(t, len(l.answers), 1)
			require.LessOrEqual(t, len(l.queries), window)
		}
	})
}
