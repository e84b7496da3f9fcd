package tcp

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func TestASplitKeepsNoMoreThanTheFrameItBegan(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	e, room := x.ep.(*endpoint), maxMessage-8
	require.NoError(t, unix.SetsockoptInt(e.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10))
	payload := make([]byte, 40*room+1)
	rand.Read(payload)
	var want []string
	y.messages = nil
	sent, cuts := 0, 0
	a.until("all to leave", func() bool {
		if short := payload[:sent%largePayload]; e.Send(2, nil, short, uct.More) == nil {
			want = append(want, "\x02"+string(short))
		}
		rest := slices.Clone(payload[sent:])
		n, err := e.SendSplit(1, le.AppendUint64(nil, uint64(sent)), 0, rest)
		clear(rest)
		if err != nil {
			require.ErrorIs(t, err, uct.ErrBusy)
		} else if e.out.blocked {
			cuts++
			require.LessOrEqual(t, len(e.out.data), frameHeader+maxMessage)
		}
		for part := range slices.Chunk(payload[sent:][:n], room) {
			want = append(want, string(le.AppendUint64([]byte{1}, uint64(sent)))+string(part))
			sent += len(part)
		}
		return sent == len(payload)
	}, b)
	a.until("all to come", func() bool { return len(y.messages) >= len(want) }, b)
	require.True(t, slices.Equal(want, y.messages))
	require.NotZero(t, cuts)
	require.Zero(t, a.reactor.gather.parts, "the caller's buffer is still referenced")
}

// A write may end at any byte.
func TestWhatASocketRefusesOfAWrite(t *testing.T) {
	n := newNode(t)
	for cut := range 13 {
		e := n.newEndpoint(nil, unpaired)
		e.out.data = append(e.pending(), "out"...)
		parts := append([][]byte{e.out.data}, bytes.Fields([]byte("H1 abc H2 de"))...)
		taken := e.keepRest(parts, cut)
		ends := []int{3, 8, 12}
		frames, _ := slices.BinarySearch(ends, cut)
		require.Equal(t, "outH1abcH2de"[cut:ends[frames]], string(e.out.data[e.out.sent:]), cut)
		require.Equal(t, []int{0, 3, 5}[frames], taken, cut)
		require.Equal(t, cut < 12, e.out.blocked, cut)
	}
}

func TestASplitRefusesBadArguments(t *testing.T) {
	x, _ := newNode(t).connect(newNode(t))
	for _, c := range [][4]int{{32, 8, 0, 1}, {1, bulk.PlaceHead + 1, 0, 1}, {1, 8, 1, 1}, {1, 8, -1, 1}, {1, 8, 0, 0}} {
		_, err := x.ep.(bulk.Splitter).SendSplit(uint8(c[0]), make([]byte, c[1]), c[2], make([]byte, c[3]))
		require.ErrorIs(t, err, ucs.ErrInvalid, c)
	}
}
