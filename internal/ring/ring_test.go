package ring

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct"
)

// inbox keeps each message with its id in front.
type inbox [][]byte

func (in *inbox) Receive(id uint8, data []byte) { *in = append(*in, append([]byte{id}, data...)) }
func (*inbox) Failed(error)                     {}

func newRing() (*Writer, *Reader) {
	control, data := make([]byte, ControlSize), make([]byte, MinSize)
	w, r := NewWriter(control, data), NewReader(control, data)
	return &w, &r
}

func TestMessagesArriveOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, r := newRing()
		var sent, got inbox
		read := func(limit int) {
			if id := uint8(rapid.IntRange(0, 1).Draw(t, "peek")); r.Peek(id) != nil {
				got.Receive(id, r.Peek(id))
				r.Skip(len(r.Peek(id)))
			}
			_, err := r.Read(&got, limit)
			require.NoError(t, err)
			require.NoError(t, r.Check())
		}
		for n := range 200 {
			size := rapid.OneOf(rapid.Just(16), rapid.IntRange(0, MaxMessage(MinSize))).Draw(t, "size")
			id, message := uint8(n%3), bytes.Repeat([]byte{byte(n)}, size)
			cut := rapid.IntRange(0, size).Draw(t, "cut")
			if size >= 8 && cut%2 == 0 && w.WriteShort(id, binary.LittleEndian.Uint64(message), message[8:]) {
				sent.Receive(id, message)
			} else if err := w.Write(id, message[:cut], message[cut:]); err == nil {
				sent.Receive(id, message)
			} else {
				require.ErrorIs(t, err, ErrFull)
				require.Less(t, len(got), len(sent), "an empty ring is full")
			}
			w.Flush()
			read(rapid.IntRange(0, 2).Draw(t, "reads"))
		}
		read(1000)
		require.Equal(t, sent, got)
	})
}

func TestOldPayloadIsNoHeader(t *testing.T) {
	w, r := newRing()
	// This payload holds the header that the second record of the next lap will have.
	payload := make([]byte, 2*recordUnit-headerSize)
	binary.NativeEndian.PutUint64(payload[recordUnit-headerSize:], header(MinSize+recordUnit, 1, 0))
	var got inbox
	for sent := 1; w.position <= MinSize; sent++ {
		require.NoError(t, w.Write(0, payload, nil))
		payload = nil
		_, err := r.Read(&got, 10)
		require.NoError(t, err)
		require.Len(t, got, sent)
	}
}

func TestBells(t *testing.T) {
	w, r := newRing()
	require.True(t, r.Sleep())
	require.NoError(t, w.Write(0, nil, nil))
	require.True(t, w.Flush())
	require.False(t, w.Flush(), "one bell a sleep")
	require.False(t, r.Sleep())

	for range MinSize/recordUnit - 1 {
		require.NoError(t, w.Write(0, nil, nil))
	}
	require.ErrorIs(t, w.Write(0, nil, nil), ErrFull)
	require.True(t, w.Wait())
	wake, err := r.Read(new(inbox), MinSize/4/recordUnit)
	require.NoError(t, err)
	require.True(t, wake)
	require.False(t, w.Wait())
	require.NoError(t, w.Write(0, nil, nil))
}

func TestDamage(t *testing.T) {
	for name, h := range map[string]uint64{
		"id":           header(0, uct.MaxMessageID+1, 0),
		"length":       header(0, 0, MaxMessage(MinSize)+1),
		"endless wrap": header(0, wrapID, 0),
	} {
		_, r := newRing()
		word.At64(r.data[r.offset:]).Store(h)
		_, err := r.Read(new(inbox), 1)
		require.ErrorIs(t, err, ErrDamaged, name)
	}

	w, r := newRing()
	require.NoError(t, w.Write(0, nil, nil))
	w.Flush()
	word.At64(r.data[r.offset:]).Store(0)
	require.ErrorIs(t, r.Check(), ErrDamaged)

	r.read.Store(1 << 40)
	var err error
	for err == nil {
		err = w.Write(0, nil, nil)
	}
	require.ErrorIs(t, err, ErrDamaged)
}

// FuzzReader puts arbitrary ids and lengths where the reader looks next.
func FuzzReader(f *testing.F) {
	f.Add([]byte{8, 0, 0, 1, 0, 0, 0, wrapID, 0, 1, 0, 2})
	f.Add(bytes.Repeat([]byte{0xe0, 2, 0, 3}, 8))
	f.Add([]byte{0xff, 0xff, 0xff, 0})
	f.Fuzz(func(t *testing.T, headers []byte) {
		_, r := newRing()
		for ; len(headers) >= 4; headers = headers[4:] {
			before := r.Position()
			word.At64(r.data[r.offset:]).Store(stamp(r.position)<<32 | uint64(binary.LittleEndian.Uint32(headers)))
			require.LessOrEqual(t, int(r.offset)+len(r.Peek(headers[3])), MinSize-headerSize)
			var got inbox
			if _, err := r.Read(&got, 1); err != nil {
				require.ErrorIs(t, err, ErrDamaged)
				return
			}
			require.Greater(t, r.Position(), before)
			for _, m := range got {
				require.LessOrEqual(t, int(m[0]), uct.MaxMessageID)
				require.LessOrEqual(t, len(m)-1, MaxMessage(MinSize))
			}
		}
	})
}
