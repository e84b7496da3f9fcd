package verbstest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// sizes lie around the fixture's path MTU.
var sizes = []int{0, 1, 8, 1023, 1024, 1025, 2048, 70_001}

const largest = 70_001

// split makes two segments of a request's one.
func (m *memory) split(r verbs.SendRequest) verbs.SendRequest {
	n := len(r.Local[0].Data)
	r.Local = [2]verbs.Segment{m.segment(0, n/3), m.segment(n/3, n-n/3)}
	return r
}

func checkMessages(t *testing.T, a, b *end) {
	from, to := a.filled(largest), b.memory(largest+1, verbs.LocalWrite)
	qa, qb := a.connect(b, nil, nil)
	for _, size := range sizes {
		clear(to.data)
		postReceive(t, qb, uint64(size), to.segment(0, len(to.data)))
		qa.run(from.split(from.request(verbs.OpSend, size, nil)), verbs.Success)
		require.EqualValues(t, size, qb.expect(uint64(size), verbs.Success).Length)
		require.Equal(t, slices.Concat(from.data[:size], []byte{0}), to.data[:size+1])
	}
}

func checkInline(t *testing.T, a, b *end) {
	to := b.memory(verbsInline, verbs.LocalWrite)
	qa, qb := a.connect(b, nil, nil)
	want := a.filled(verbsInline).data
	data := slices.Clone(want)
	send := verbs.SendRequest{Op: verbs.OpSend, Flags: verbs.Signaled | verbs.Inline, Local: [2]verbs.Segment{{Data: data[:5]}, {Data: data[5:]}}}
	qa.post(send)
	clear(data)
	postReceive(t, qb, 1, to.segment(0, verbsInline))
	qb.expect(1, verbs.Success)
	qa.expect(0, verbs.Success)
	require.Equal(t, want, to.data)

	send.Local = [2]verbs.Segment{{Data: make([]byte, qa.Limits().Inline+1)}}
	n, err := qa.PostSend([]verbs.SendRequest{send})
	require.Error(t, err)
	require.Zero(t, n)
}

func checkShortReceive(t *testing.T, a, b *end) {
	from, to := a.filled(16), b.memory(16, verbs.LocalWrite)
	qa, qb := a.connect(b, nil, nil)
	postReceive(t, qb, 1, to.segment(0, 8))
	qa.run(from.request(verbs.OpSend, 9, nil), verbs.RemoteInvalidRequest, verbs.RemoteOperationError)
	qb.expect(1, verbs.LocalLengthError, verbs.LocalOperationError)
	require.Zero(t, to.data[8])
}

func checkSRQ(t *testing.T, a, b *end) {
	from, to := a.filled(8), b.memory(32, verbs.LocalWrite)
	srq, err := b.device.CreateSRQ(4)
	b.own(srq, err)
	var senders, receivers [2]*queuePair
	for i := range senders {
		senders[i], receivers[i] = a.connect(b, srq, nil)
	}
	for id := range 4 {
		postReceive(t, srq, uint64(id), to.segment(8*id, 8))
	}
	for id, i := range []int{1, 0, 1, 0} {
		if id == 3 { // a broken QP leaves the shared buffers to the others
			require.NoError(t, receivers[1].Modify(&verbs.QPAttr{State: verbs.StateError}, verbs.AttrState))
		}
		senders[i].run(from.request(verbs.OpSend, 8, nil), verbs.Success)
		receivers[i].expect(uint64(id), verbs.Success)
	}
	require.Equal(t, slices.Repeat(from.data, 4), to.data)
}

func checkRNR(t *testing.T, a, b *end) {
	send, to := a.filled(8).request(verbs.OpSend, 8, nil), b.filled(8)
	qa, qb := a.connect(b, nil, nil)
	qa.post(send)
	qa.expectNothing()
	postReceive(t, qb, 1, to.segment(0, 8))
	qb.expect(1, verbs.Success)
	qa.expect(0, verbs.Success)

	qa, _ = a.connect(b, nil, func(attr *verbs.QPAttr) { attr.RNRRetries = 2 })
	qa.run(send, verbs.RNRRetryExceeded)
}

func checkRetryExceeded(t *testing.T, a, b *end) {
	write := a.filled(8).request(verbs.OpWrite, 8, b.filled(8))
	qa, qb := a.connect(b, nil, func(attr *verbs.QPAttr) { attr.Timeout, attr.Retries = 12, 2 })
	require.NoError(t, qb.Close())
	qa.post(write, write)
	qa.expect(0, verbs.RetryExceeded)
	qa.expect(0, verbs.Flushed)
}

// datagram is a send of m's first bytes to q.
func (e *end) datagram(m *memory, length int, path verbs.AHAttr, q *queuePair) verbs.SendRequest {
	ah, err := e.device.CreateAH(path)
	e.own(ah, err)
	r := m.request(verbs.OpSend, length, nil)
	r.AH, r.DestQP, r.QKey = ah, q.Number(), verbsQKey
	return r
}

func checkHeaders(t *testing.T, a, b *end) {
	const size = 100
	from, to := a.filled(size), b.memory(verbs.GRHSize+size, verbs.LocalWrite)
	for which := range a.GIDs {
		qa, qb := a.datagramQP(), b.datagramQP()
		path, source := a.pathTo(b, which), a.gid(which)
		clear(to.data)
		postReceive(t, qb, 1, to.segment(0, len(to.data)))
		qa.run(a.datagram(from, size, path, qb), verbs.Success)
		c := qb.expect(1, verbs.Success)
		require.EqualValues(t, len(to.data), c.Length)
		require.Equal(t, qa.Number(), c.SourceQP)
		require.True(t, c.HasGRH)
		require.Equal(t, from.data, to.data[verbs.GRHSize:])

		kind, err := a.device.QueryGIDType(a.Port, path.GIDIndex)
		require.NoError(t, err)
		h := to.data[:verbs.GRHSize]
		if kind == verbs.RoCEv2 && source.Addr().Is4() {
			require.Equal(t, make([]byte, 20), h[:20])
			require.Equal(t, []byte{0x45, path.TrafficClass, 0, 20 + 8 + 20 + size + 4}, h[20:24], "version, class and length")
			require.Equal(t, slices.Concat(source[12:], path.GID[12:]), h[32:])
		} else {
			require.EqualValues(t, 6, h[0]>>4)
			require.Equal(t, path.TrafficClass, h[0]<<4|h[1]>>4)
			require.Equal(t, slices.Concat(source[:], path.GID[:]), h[8:])
		}
	}
}

func checkDrops(t *testing.T, a, b *end) {
	mtu := a.port.MTU.Bytes()
	from, to := a.filled(mtu+1), b.memory(verbs.GRHSize+mtu+1, verbs.LocalWrite)
	qa, qb := a.datagramQP(), b.datagramQP()
	good := a.datagram(from, mtu, a.pathTo(b, 0), qb)
	wrongKey, wrongQP, long := good, good, good
	wrongKey.QKey++
	wrongQP.DestQP += 1000
	long.Local[0] = from.segment(0, mtu+1)

	postReceive(t, qb, 1, to.segment(0, len(to.data)))
	qa.run(wrongKey, verbs.Success)
	qa.run(wrongQP, verbs.Success)
	a.datagramQP().run(long, verbs.Success, verbs.LocalLengthError)
	qb.expectNothing()
	qa.run(good, verbs.Success)
	require.EqualValues(t, verbs.GRHSize+mtu, qb.expect(1, verbs.Success).Length)
	qa.run(good, verbs.Success) // finds no buffer
	qb.expectNothing()
}
