package gtest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// Messages checks ucp's promises for tagged and active messages over a route,
// which is made anew for each subtest. Its Transport carries the messages, and
// its Heap and Emulated play no part.
func Messages(t *testing.T, newRoute func(t *testing.T) Route) {
	t.Helper()
	runTrips(t, newRoute, []tripCase{
		{"Sizes", checkSizes},
		{"Order", checkOrder},
		{"Masks", checkMasks},
		{"ProbeAndClaim", checkProbe},
		{"Sync", checkSync},
		{"Truncation", checkTruncation},
		{"Vectors", checkVectors},
		{"Active", checkActive},
		{"Notice", checkNotice},
		{"CancelReceive", checkCancelReceive},
		{"CancelSend", checkCancelSend},
		{"Goroutines", checkManyTalkers},
		{"CloseDelivers", checkCloseDelivers},
		{"CloseEndsWaiters", checkCloseEndsWaiters},
		{"EndpointReceives", checkEndpointReceives},
	})
}

var messageSizes = []int{0, 1, 8, 1000, 4096, 8192, 40_000, 300_000, 2<<20 + 1}

func (t *trip) post(tag, mask uint64, buf []byte) ucp.Future[ucp.TagInfo] {
	t.Helper()
	future, err := t.Target.Worker.StartRecvTag(tag, mask, buf)
	require.NoError(t, err)
	return future
}

func (t *trip) expect(future ucp.Future[ucp.TagInfo], tag uint64, length int) {
	t.Helper()
	info, err := future.Wait(t.ctx)
	require.NoError(t, err)
	require.Equal(t, ucp.TagInfo{Tag: tag, Length: length}, info)
}

// arrived returns once the target has all that was sent before.
func (t *trip) arrived() {
	t.Helper()
	const marker = 1<<64 - 1
	require.NoError(t, t.ep.SendTag(t.ctx, marker, nil))
	t.expect(t.post(marker, ucp.ExactMask, nil), marker, 0)
}

// checkSizes crosses where the two buffers lie with which side comes first.
func checkSizes(t *trip) {
	const most = 2<<20 + 9
	plan, err := t.ep.ExplainSend(nil)
	require.NoError(t, err)
	require.Contains(t, plan.Lanes[0], t.Transport+"/")
	buffers := func(n *Node) [][]byte {
		return [][]byte{make([]byte, most), n.Alloc(most, readWrite).Bytes()}
	}
	targets, seed := buffers(t.Target), 0
	for _, from := range buffers(t.Initiator) {
		for _, to := range targets {
			for _, size := range messageSizes {
				for _, early := range []bool{true, false} {
					seed++
					want, src, dst := pattern(seed, size), from[3:][:size], to[5:][:size+1]
					copy(src, want)
					clear(dst)
					var future ucp.Future[ucp.TagInfo]
					if early {
						future = t.post(7, ucp.ExactMask, dst)
					}
					req := t.started(t.ep.StartSendTag(7, src))
					if !early {
						t.arrived()
						future = t.post(7, ucp.ExactMask, dst)
					}
					require.NoError(t, req.Wait(t.ctx))
					clear(src)
					t.expect(future, 7, size)
					t.same(append(want, 0), dst)
				}
			}
		}
	}
	require.Zero(t, t.Initiator.Worker.Stats().Emulated, "messages are not emulation")
}

func checkOrder(t *trip) {
	sizes := []int{8, 300_000, 9, 50_000, 10, 5000}
	var requests []ucp.Request
	for i := range 60 {
		requests = append(requests, t.started(t.ep.StartSendTag(uint64(i%2), pattern(i, sizes[i%6]))))
	}
	buf := make([]byte, 300_000)
	for i := range 60 {
		t.expect(t.post(0, 0, buf), uint64(i%2), sizes[i%6])
		t.same(pattern(i, sizes[i%6]), buf[:sizes[i%6]])
	}
	for _, req := range requests {
		require.NoError(t, req.Wait(t.ctx))
	}
}

func checkMasks(t *trip) {
	exact, low, anything := t.post(0x21, ucp.ExactMask, nil), t.post(0xf1, 0x0f, nil), t.post(9, 0, nil)
	for _, tag := range []uint64{0x31, 0x22, 0x21, 0x40, 0x51, 0x41} {
		require.NoError(t, t.ep.SendTag(t.ctx, tag, nil))
	}
	t.expect(exact, 0x21, 0)
	t.expect(low, 0x31, 0)
	t.expect(anything, 0x22, 0)
	t.arrived()
	t.expect(t.post(0x01, 0x0f, nil), 0x51, 0)
	t.expect(t.post(0x40, 0xf0, nil), 0x40, 0)
	t.expect(t.post(0, 0, nil), 0x41, 0)
}

func checkProbe(t *trip) {
	w := t.Target.Worker
	for _, size := range []int{0, 100, 100_000, 1 << 20} {
		_, found, _ := w.ProbeTag(0, 0)
		require.False(t, found)
		req := t.started(t.ep.StartSendTag(5, pattern(1, size)))
		t.arrived()
		info, _, _ := w.ProbeTag(4, ^uint64(1))
		require.Equal(t, ucp.TagInfo{Tag: 5, Length: size}, info)

		m, err := w.ClaimTag(t.ctx, 5, ucp.ExactMask)
		require.NoError(t, err)
		buf := make([]byte, m.Length)
		if size > 0 {
			require.ErrorIs(t, m.Read(t.ctx, buf[1:]), ucs.ErrTruncated)
		}
		require.NoError(t, errors.Join(m.Read(t.ctx, buf), m.Close(), req.Wait(t.ctx)))
		t.same(pattern(1, size), buf)
		if size > 0 {
			require.ErrorIs(t, m.Read(t.ctx, buf), ucs.ErrInvalid)
		}

		future, err := w.StartClaimTag(0, 0)
		require.NoError(t, err)
		req = t.started(t.ep.StartSendTag(6, buf))
		m, err = future.Wait(t.ctx)
		require.NoError(t, errors.Join(err, m.Close(), m.Close(), req.Wait(t.ctx)))
	}
}

func checkSync(t *trip) {
	for _, size := range []int{0, 8, 100_000} {
		req, buf := t.started(t.ep.StartSendTagSync(3, pattern(1, size))), make([]byte, size)
		t.arrived()
		require.False(t, req.Ready(), "no receive has matched")
		future := t.post(3, ucp.ExactMask, buf)
		require.NoError(t, req.Wait(t.ctx))
		t.expect(future, 3, size)
		t.same(pattern(1, size), buf)
	}
}

func checkTruncation(t *trip) {
	for _, size := range []int{8, 100_000, 1 << 20} {
		for _, early := range []bool{true, false} {
			buf := make([]byte, size)
			var future ucp.Future[ucp.TagInfo]
			if early {
				future = t.post(1, ucp.ExactMask, buf[:size-1])
			}
			req := t.started(t.ep.StartSendTag(1, bytes.Repeat([]byte{1}, size)))
			if t.arrived(); !early {
				future = t.post(1, ucp.ExactMask, buf[:size-1])
			}
			info, err := future.Wait(t.ctx)
			require.ErrorIs(t, err, ucs.ErrTruncated)
			require.Equal(t, ucp.TagInfo{Tag: 1, Length: size}, info)
			require.NoError(t, req.Wait(t.ctx))
			require.Zero(t, buf[size-1])
		}
	}
	t.arrived()
}

func checkVectors(t *trip) {
	cut := func(b []byte, pieces int) (parts [][]byte) {
		for i := range pieces {
			parts = append(parts, b[len(b)*i/pieces:len(b)*(i+1)/pieces], nil)
		}
		return parts
	}
	exported := t.Initiator.Alloc(1<<20, readWrite).Bytes()
	for _, size := range []int{2, 100, 100_000, 1 << 20} {
		copy(exported, pattern(size, size))
		for _, parts := range [][][]byte{cut(exported[:size], 3), {exported[:size]}} {
			dst := make([]byte, size)
			req := t.started(t.ep.StartSendTagVector(1, parts))
			info, err := t.Target.Worker.RecvTagVector(t.ctx, 1, ucp.ExactMask, cut(dst, 7))
			require.NoError(t, errors.Join(err, req.Wait(t.ctx)))
			require.Equal(t, size, info.Length)
			t.same(exported[:size], dst)
		}
	}
}

func checkActive(t *trip) {
	require.NoError(t, t.ep.SendTag(t.ctx, 9, nil)) // which no active receive may take
	for _, size := range messageSizes {
		for _, header := range [][]byte{nil, pattern(2, 199)} {
			req := t.started(t.ep.StartSendActive(9, header, pattern(3, size)))
			m, err := t.Target.Worker.RecvActive(t.ctx, 9, nil, make([]byte, size/2))
			require.NoError(t, err)
			require.Equal(t, uint64(9), m.Tag)
			buf := make([]byte, m.Length)
			require.NoError(t, errors.Join(m.Read(t.ctx, buf), req.Wait(t.ctx)))
			t.same(header, m.Header)
			t.same(pattern(3, size), buf)

			require.NoError(t, m.From.SendActive(t.ctx, 10, []byte("thanks"), nil))
			reply, err := t.Initiator.Worker.RecvActive(t.ctx, 10, buf, nil)
			require.NoError(t, err)
			require.Equal(t, "thanks", string(reply.Header))
			require.Same(t, t.ep, reply.From)

			req, buf = t.started(t.ep.StartSendActive(9, header, pattern(4, size))), make([]byte, size)
			m, err = t.Target.Worker.RecvActive(t.ctx, 9, nil, buf)
			require.NoError(t, errors.Join(err, req.Wait(t.ctx), m.Close()))
			require.Equal(t, size, m.Length)
			t.same(header, m.Header)
			t.same(pattern(4, size), buf)
			if size > 0 {
				require.ErrorIs(t, m.Read(t.ctx, buf), ucs.ErrInvalid, "the payload fitted the receive")
			}
		}
	}
	require.ErrorIs(t, t.ep.SendActive(t.ctx, 9, make([]byte, 1<<20), nil), ucs.ErrLimit)
}

func checkNotice(t *trip) {
	const size = 3 << 20
	mem := t.Target.Alloc(size, readWrite)
	remote, src := t.Initiator.Import(t.ep, mem), pattern(1, size)
	batch := ucp.Batch{Blocks: []ucp.Block{{Remote: remote, Data: src}}, Notice: &ucp.Notice{ID: 4, Header: []byte("in")}}
	req, err := t.ep.StartPutBatch(batch)
	if errors.Is(err, ucs.ErrNoZeroCopy) {
		batch.Blocks, src = nil, make([]byte, size)
		req, err = t.ep.StartPutBatch(batch)
	}
	require.NoError(t, err)
	m, err := t.Target.Worker.RecvActive(t.ctx, 4, nil, nil)
	require.NoError(t, err)
	t.same(src, mem.Bytes())
	require.Equal(t, "in", string(m.Header))
	require.NoError(t, req.Wait(t.ctx))

	for _, length := range []int{1, 100_000} {
		batch.Notice.Payload = pattern(2, length)
		req, buf := t.started(t.ep.StartPutBatch(batch)), make([]byte, length)
		m, err = t.Target.Worker.RecvActive(t.ctx, 4, nil, buf)
		require.NoError(t, errors.Join(err, req.Wait(t.ctx)))
		require.Equal(t, "in", string(m.Header))
		t.same(batch.Notice.Payload, buf)
	}

	future, err := t.Target.Worker.StartRecvActive(4, nil, nil)
	require.NoError(t, errors.Join(err, mem.Close()))
	batch.Blocks = []ucp.Block{{Remote: remote, Data: src}}
	require.Error(t, t.ep.PutBatch(t.ctx, batch))
	require.NoError(t, t.ep.Close())
	_, err = future.Wait(t.ended())
	require.ErrorIs(t, err, context.Canceled, "a failed batch sends no notice")
}

func checkManyTalkers(t *trip) {
	t.together(16, func(i int) error {
		tag, buf := uint64(i/2), make([]byte, 70_000)
		for round := range 30 {
			want := binary.LittleEndian.AppendUint32(pattern(i/2, []int{4, 5000, 60_000}[round%3]), uint32(round))
			if i%2 == 0 {
				if err := t.ep.SendTag(t.ctx, tag, want); err != nil {
					return err
				}
			} else if info, err := t.Target.Worker.RecvTag(t.ctx, tag, ucp.ExactMask, buf); err != nil {
				return err
			} else if !bytes.Equal(want, buf[:info.Length]) {
				return errors.New("a message came changed or out of order")
			}
		}
		return nil
	})
}
