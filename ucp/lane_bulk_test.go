package ucp_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

const bulkRights = ucp.RemoteRead | ucp.RemoteWrite

// meddler sees each question of tcp about a message of one type. The first comes
// with at most 8 KiB read, so the second is in the middle of the frame.
type meddler struct {
	uct.Handler
	bulk.Placer
	id    uint8
	calls int
	hook  func(call int, head []byte)
}

func (m *meddler) Place(id uint8, head []byte, length int) (int, []byte) {
	if id == m.id {
		m.calls++
		m.hook(m.calls, head)
	}
	return m.Placer.Place(id, head, length)
}

func tcpNode(t *testing.T) *gtest.Node { return newNode(t, true, "UCX_TLS=tcp", "UCX_NET_DEVICES=lo") }

func meddledNode(t *testing.T, id uint8, hook func(call int, head []byte)) *gtest.Node {
	o := options(true, "UCX_NET_DEVICES=lo")
	o.Transports = []uct.Transport{tapped{tcp.New(), func(h uct.Handler) uct.Handler {
		return &meddler{Handler: h, Placer: h.(bulk.Placer), id: id, hook: hook}
	}}}
	return gtest.NewNode(t, o)
}

func TestClosingMemoryInTheMiddleOfAPlacedPut(t *testing.T) {
	var atClose []byte
	target, closing, closed := make([]byte, 1<<20), make(chan *ucp.Memory, 1), make(chan error, 1)
	a, b := tcpNode(t), meddledNode(t, wire.IDPut, func(call int, _ []byte) {
		if call == 2 {
			closed <- (<-closing).Close()
			atClose = slices.Clone(target)
			close(closed)
		}
	})
	ep, mem := a.Connect(b), b.Register(target, bulkRights)
	closing <- mem
	src := bytes.Repeat([]byte{1}, len(target))
	require.ErrorIs(t, a.Import(ep, mem).Put(t.Context(), 0, src), ucs.ErrAccess)
	require.NoError(t, a.Import(ep, b.Alloc(len(src), bulkRights)).Put(t.Context(), 0, src))
	for err := range closed {
		require.NoError(t, err)
	}
	require.Equal(t, []byte{1, 0}, []byte{atClose[0], atClose[16<<10]})
	require.True(t, bytes.Equal(atClose, target))
}

func TestPlacedMessagesThatLie(t *testing.T) {
	const size = 48 << 10
	shift := func(at int) func(int, []byte) { // so that the end is one byte too far
		return func(call int, head []byte) {
			if call == 1 {
				binary.LittleEndian.PutUint64(head[at:], binary.LittleEndian.Uint64(head[at:])+1)
			}
		}
	}
	sent := bytes.Repeat([]byte{1}, size)
	for name, lie := range map[string]func(t *testing.T, buf []byte){
		"put": func(t *testing.T, buf []byte) {
			a, b := tcpNode(t), meddledNode(t, wire.IDPut, shift(wire.PutCounter))
			require.ErrorIs(t, a.Import(a.Connect(b), b.Register(buf, bulkRights)).Put(t.Context(), 0, sent), ucs.ErrAccess)
		},
		"get": func(t *testing.T, buf []byte) {
			a, b := meddledNode(t, wire.IDGetReply, shift(wire.PartCounter)), tcpNode(t)
			require.ErrorIs(t, a.Import(a.Connect(b), b.Register(sent, bulkRights)).Get(t.Context(), 0, buf), ucs.ErrPeerFailed)
		},
		"rendezvous": func(t *testing.T, buf []byte) {
			a, b := tcpNode(t), meddledNode(t, wire.IDData, shift(wire.PartCounter))
			_, err := a.Connect(b).StartSendTagSync(1, sent)
			require.NoError(t, err)
			_, err = b.Worker.RecvTag(t.Context(), 1, 0, buf)
			require.ErrorIs(t, err, ucs.ErrPeerFailed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			buf := make([]byte, size+1)
			lie(t, buf[:size])
			require.True(t, bytes.Equal(make([]byte, size+1), buf))
		})
	}
}

// Each is given up with frames half read or half written, as the deadlines vary.
func TestBulkTransfersLetGoOfTheirBuffers(t *testing.T) {
	a, b := tcpNode(t), tcpNode(t)
	ep, mem := a.Connect(b), b.Alloc(8<<20, bulkRights)
	remote, want := a.Import(ep, mem), make([]byte, len(mem.Bytes()))
	rand.Read(want)
	require.NoError(t, remote.Put(t.Context(), 0, want))
	buf, zeros, givenUp := make([]byte, len(want)), make([]byte, len(want)), 0
	for i := range 16 {
		start := []func(uint64, []byte) (ucp.Request, error){remote.StartPut, remote.StartGet}[i%2]
		copy(buf, want)
		req, err := start(0, buf)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i/2)*100*time.Microsecond)
		if err = req.Wait(ctx); err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			givenUp++
		}
		cancel()
		clear(buf)
		require.NoError(t, ep.Flush(t.Context()))
		require.True(t, bytes.Equal(zeros, buf), "written after the get had ended")
		require.True(t, bytes.Equal(want, mem.Bytes()), "read after the put had ended")
	}
	require.NotZero(t, givenUp)
}

// Its last message looks as if more would follow.
func TestAPutOfWholeFramesIsAnswered(t *testing.T) {
	a, b := tcpNode(t), tcpNode(t)
	mem := b.Alloc(4<<20, bulkRights)
	remote := a.Import(a.Connect(b), mem)
	for _, frames := range []int{1, 2, 40} {
		src := bytes.Repeat([]byte{byte(frames)}, frames*(64<<10-wire.PutHeader))
		require.NoError(t, remote.Put(t.Context(), 0, src))
		require.True(t, bytes.Equal(src, mem.Bytes()[:len(src)]))
	}
}

// The target closes while it holds the answer back.
func TestAPutOfWholeFramesIsAnsweredBeforeGoodbye(t *testing.T) {
	a, b := tcpNode(t), tcpNode(t)
	ctx, src := t.Context(), make([]byte, 64<<10-wire.PutHeader)
	mem := b.Alloc(len(src), bulkRights)
	for range 20 {
		ep := a.Connect(b)
		remote := a.Import(ep, mem)
		message, err := b.Worker.StartRecvActive(1, nil, nil)
		require.NoError(t, err)
		put, err := remote.StartPut(0, src)
		require.NoError(t, err)
		require.NoError(t, ep.SendActive(ctx, 1, nil, nil))
		m, err := message.Wait(ctx)
		require.NoError(t, err)
		require.NoError(t, m.From.Close())
		require.NoError(t, put.Wait(ctx))
	}
}

func TestBulkTransfersAllocateNothing(t *testing.T) {
	a, b := tcpNode(t), tcpNode(t)
	ep, src, dst := a.Connect(b), make([]byte, 1<<20), make([]byte, 1<<20)
	remote, ctx := a.Import(ep, b.Alloc(len(src), bulkRights)), t.Context()
	round := func() {
		receive, err1 := b.Worker.StartRecvTag(1, 0, dst)
		err2 := ep.SendTag(ctx, 1, src)
		_, err3 := receive.Wait(ctx)
		for _, err := range []error{err1, err2, err3, remote.Put(ctx, 0, src), remote.Get(ctx, 0, dst)} {
			require.NoError(t, err)
		}
	}
	if allocations := testing.AllocsPerRun(50, round); !race.Enabled { // which makes sync.Pool drop buffers
		require.Zero(t, allocations)
	}
}
