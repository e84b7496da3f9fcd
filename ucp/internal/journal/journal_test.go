package journal

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatThePeerLacksComesAgainInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var j Journal
	var all [][]byte
	var forgotten uint64
	for range 2000 {
		for range random.IntN(20) {
			data := bytes.Repeat([]byte{byte(len(all))}, random.IntN(1<<random.IntN(12)))
			j.Reserve(random.IntN(1 << random.IntN(18))) // for a message that the transport refuses
			copy(j.Reserve(len(data)), data)
			j.Commit(byte(len(all)), len(data))
			all = append(all, data)
		}
		next := forgotten + random.Uint64N(j.Count()-forgotten+1)
		require.True(t, j.Rewind(next))
		for ; j.Behind(); next++ {
			if random.IntN(30) == 0 {
				forgotten = next
				j.Forget(forgotten)
			}
			id, data := j.Unsent()
			require.Equal(t, byte(next), id)
			require.True(t, bytes.Equal(all[next], data))
			j.Advance()
		}
		require.Equal(t, j.Count(), next)
	}
	j.Forget(j.Count())
	require.Zero(t, j.Size())
	require.False(t, j.Rewind(j.Count()-1))
	require.False(t, j.Rewind(j.Count()+1))
}

func TestAFalseCountFreesNothingUnsent(t *testing.T) {
	var j Journal
	for i := range 1000 {
		j.Reserve(100)[0] = byte(i)
		j.Commit(1, 100)
	}
	require.True(t, j.Rewind(0))
	j.Forget(1000)
	for i := range 1000 {
		_, data := j.Unsent()
		require.Equal(t, byte(i), data[0])
		j.Advance()
	}
}
