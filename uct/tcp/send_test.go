package tcp

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/uct"
)

func TestABurstIsOneSegmentAndALoneMessageLeavesAtOnce(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	segments := func() uint32 {
		info, err := unix.GetsockoptTCPInfo(x.ep.(*endpoint).fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		require.NoError(t, err)
		return info.Data_segs_out - info.Total_retrans
	}
	before := segments()
	for range 99 {
		require.NoError(t, x.ep.Send(1, nil, []byte("burst"), uct.More))
	}
	require.NoError(t, x.ep.Send(1, nil, []byte("burst"), 0))
	require.NoError(t, x.ep.Send(1, nil, []byte("lone"), 0))
	b.until("the messages", func() bool { return y.count == 102 })
	require.Equal(t, before+2, segments())
}

func TestMessagesAllocateNothingAndIdleEndpointsHoldNoBuffer(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	y.discard = true
	payload := make([]byte, maxMessage)
	allocations := testing.AllocsPerRun(100, func() {
		want := y.count + 2
		for _, size := range []int{8, maxMessage} {
			for x.ep.Send(1, nil, payload[:size], uct.More) != nil && x.err == nil {
				a.Progress()
			}
		}
		for y.count < want && y.err == nil {
			a.Progress()
			b.Progress()
		}
	})
	if !race.Enabled { // which makes sync.Pool drop buffers
		require.Zero(t, allocations)
	}
	require.Nil(t, x.ep.(*endpoint).out.data)
	require.Nil(t, y.ep.(*endpoint).in.data)
}

func BenchmarkIdleProgress(b *testing.B) {
	for _, connections := range []int{0, 100} {
		b.Run(strconv.Itoa(connections), func(b *testing.B) {
			n, peer := newNode(b), newNode(b)
			for range connections {
				n.connect(peer)
			}
			for b.Loop() {
				n.Progress()
			}
		})
	}
}
