package ring

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
)

// A side that is never drawn to trim is one of the first release, and one that is not drawn
// for a while is stopped.
func TestTrimmingLosesNothingAndLeavesLittle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{MinSize, 64 << 10, 4 * trimStep}).Draw(t, "size")
		memory, err := mmap.Alloc(size, true)
		require.NoError(t, err)
		defer func() { require.NoError(t, memory.Close()) }()
		control := make([]byte, ControlSize)
		w, r := NewWriter(control, memory.Data), NewReader(control, memory.Data)

		var sent inbox
		count := 0
		read := func(limit int) {
			var got inbox
			_, err := r.Read(&got, limit)
			require.NoError(t, err)
			require.Len(t, got, min(limit, len(sent)))
			for i := range got {
				require.True(t, bytes.Equal(sent[i], got[i]))
			}
			sent = sent[len(got):]
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				length := MaxMessage(size) >> rapid.IntRange(0, 8).Draw(t, "shift")
				for range rapid.IntRange(1, 40).Draw(t, "writes") {
					count++
					message := bytes.Repeat([]byte{byte(count) | 1}, length)
					if err := w.Write(0, message, nil); err != nil {
						require.ErrorIs(t, err, ErrFull)
						return
					}
					sent.Receive(0, message)
				}
			},
			"read":         func(t *rapid.T) { read(rapid.IntRange(1, 40).Draw(t, "reads")) },
			"writer trims": func(*rapid.T) { w.Trim() },
			"reader trims": func(*rapid.T) { r.Trim() },
		})
		read(len(sent) + 1)

		for more := true; more; {
			more = r.Trim() || w.Trim()
		}
		require.Zero(t, w.Trimmable())
		var file unix.Stat_t
		require.NoError(t, unix.Fstat(int(memory.File.Fd()), &file))
		require.LessOrEqual(t, int(file.Blocks)*512, 2*os.Getpagesize())
	})
}

func TestTrimmingStaysInTheRingWhateverTheReaderSays(t *testing.T) {
	w, _ := newRing()
	require.NoError(t, w.Write(0, nil, nil))
	w.read.Store(1 << 63)
	require.EqualValues(t, recordUnit, w.Trimmable())
}
