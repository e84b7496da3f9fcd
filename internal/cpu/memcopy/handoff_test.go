package memcopy

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHandoffBypassesTheCacheOnlyWhileThatIsSlow(t *testing.T) {
	const size, slow, fast = 32 << 10, time.Millisecond, time.Microsecond
	var h Handoff
	for range 3 * slowSamples {
		h.learn(size, slow)
		h.learn(size, fast)
		require.Less(t, h.slow, slowSamples, "an interrupted copy proves nothing")
	}
	spells := []int{}
	for range 10 * slowSamples {
		if h.learn(size, slow); h.slow == slowSamples {
			spells = append(spells, h.credit>>20)
		}
	}
	require.Equal(t, []int{0, 1, 2, 4, 8, 16, 32, 64, 64, 64}, spells)

	src := noise(size)
	for _, state := range []Handoff{h, {}, {credit: sampleEvery}} {
		dst := make([]byte, size)
		state.Copy(dst, src)
		require.True(t, bytes.Equal(src, dst))
	}
	h.learn(size, fast)
	require.Equal(t, Handoff{credit: sampleEvery}, h)
}
