package verbstest

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func checkQueries(t *testing.T, a, _ *end) {
	names, err := a.Provider.Devices()
	require.NoError(t, err)
	require.Contains(t, names, a.Device)
	_, err = a.Provider.Open("absent0", func(verbs.Event) {})
	require.Error(t, err)
	require.NoError(t, a.Provider.Sysfs().Dir("/sys/class/infiniband/"+a.Device+"/ports"))

	attr, err := a.device.Query()
	require.NoError(t, err)
	require.Equal(t, verbs.PortActive, a.port.State)
	_, err = a.device.QueryPort(attr.Ports + 1)
	require.ErrorIs(t, err, syscall.EINVAL)
	require.NotZero(t, a.gid(0))
	_, err = a.device.QueryGID(a.Port, a.port.GIDTableLen)
	require.Error(t, err)

	path := a.pathTo(a, 0)
	if a.port.LinkLayer == verbs.Ethernet {
		path.Global = false
		_, err = a.device.CreateAH(path)
		require.ErrorIs(t, err, syscall.EINVAL, "RoCE needs a GRH")

		path.Global, path.GIDIndex = true, min(a.port.GIDTableLen, 256)-1
		empty, err := a.device.QueryGID(a.Port, path.GIDIndex)
		require.NoError(t, err)
		require.Zero(t, empty)
		_, err = a.device.CreateAH(path)
		require.Error(t, err, "a handle from an empty entry")
	}
}

func checkStates(t *testing.T, a, b *end) {
	for kind, masks := range map[verbs.QPType][]verbs.QPMask{
		verbs.RC: {maskInitRC, maskRTR, maskRTS},
		verbs.UD: {maskInitUD, verbs.AttrState, verbs.AttrState | verbs.AttrSendPSN},
	} {
		q, attr := a.newQP(kind, nil), a.attrTo(b, 0x123)
		alien := map[verbs.QPType]verbs.QPMask{verbs.RC: verbs.AttrQKey, verbs.UD: verbs.AttrPathMTU}[kind]
		attr.State = verbs.StateRTS
		require.ErrorIs(t, q.Modify(&attr, masks[2]), syscall.EINVAL, "Reset to RTS")
		for i, mask := range masks {
			attr.State = verbs.StateInit + verbs.QPState(i)
			for bit := verbs.AttrState << 1; bit <= mask; bit <<= 1 {
				if mask&bit != 0 {
					require.ErrorIs(t, q.Modify(&attr, mask&^bit), syscall.EINVAL, "type %d to state %d without %#x", kind, attr.State, bit)
				}
			}
			require.ErrorIs(t, q.Modify(&attr, mask|alien), syscall.EINVAL, "type %d to state %d with %#x", kind, attr.State, alien)
			require.NoError(t, q.Modify(&attr, mask))
		}
		attr.State = verbs.StateInit
		require.ErrorIs(t, q.Modify(&attr, masks[0]), syscall.EINVAL, "RTS to Init")
		require.NoError(t, q.Modify(&verbs.QPAttr{State: verbs.StateReset}, verbs.AttrState))
		q.advance(attr, masks...)
	}
}

func checkLimits(t *testing.T, a, _ *end) {
	attr, err := a.device.Query()
	require.NoError(t, err)
	_, err = a.device.CreateCQ(attr.MaxCQE+1, func() {})
	require.ErrorIs(t, err, syscall.EINVAL)
	_, err = a.device.CreateSRQ(attr.MaxSRQWR + 1)
	require.ErrorIs(t, err, syscall.EINVAL)
	cq := a.newQP(verbs.RC, nil).cq
	for _, limits := range []verbs.QPLimits{{Sends: attr.MaxQPWR + 1, Receives: 1}, {Sends: 1, Receives: 1, Inline: 1 << 16}} {
		_, err = a.device.CreateQP(verbs.QPInit{Type: verbs.RC, SendCQ: cq, RecvCQ: cq, QPLimits: limits})
		require.ErrorIs(t, err, syscall.EINVAL, "%+v", limits)
	}
	m := a.memory(64, 0)
	_, err = a.device.Register(m.data, m.iova, verbs.RemoteWrite)
	require.ErrorIs(t, err, syscall.EINVAL, "RemoteWrite without LocalWrite")
	_, err = a.device.Register(m.data, m.iova+8, verbs.LocalWrite)
	require.ErrorIs(t, err, syscall.EINVAL, "another page offset")
	relaxed, err := a.device.Register(m.data, m.iova, verbs.LocalWrite|verbs.RelaxedOrdering)
	require.NoError(t, err, "a device that lacks relaxed ordering ignores it")
	require.NoError(t, relaxed.Close())
}

func checkDestroyOrder(t *testing.T, a, _ *end) {
	srq, err := a.device.CreateSRQ(4)
	a.own(srq, err)
	q := a.newQP(verbs.RC, srq)
	require.ErrorIs(t, q.cq.Close(), syscall.EBUSY)
	require.ErrorIs(t, srq.Close(), syscall.EBUSY)
	require.NoError(t, q.Close())
	require.NoError(t, q.cq.Close())
	require.NoError(t, srq.Close()) // the clean-up closes each again
}

func checkDepths(t *testing.T, a, b *end) {
	from, to := a.filled(8), b.filled(8)
	qa, qb := a.connect(b, nil, nil)
	depth := qa.Limits().Sends
	// The peer has no receives yet, so none of these can leave the queue.
	sends := slices.Repeat([]verbs.SendRequest{from.request(verbs.OpSend, 8, nil)}, depth+1)
	for i := range depth - 1 {
		sends[i].Flags, sends[i].ID = 0, 1
	}
	n, err := qa.PostSend(sends)
	require.ErrorIs(t, err, syscall.ENOMEM)
	require.Equal(t, depth, n)
	for i := range uint64(depth) {
		postReceive(t, qb, i, to.segment(0, 8))
		qb.expect(i, verbs.Success)
	}
	qa.expect(0, verbs.Success)
	qa.post(sends[:depth]...) // one completion freed them all

	depth = qa.Limits().Receives
	n, err = qa.PostRecv(slices.Repeat([]verbs.RecvRequest{{Local: from.segment(0, 8)}}, depth+1))
	require.ErrorIs(t, err, syscall.ENOMEM)
	require.Equal(t, depth, n)
}

func checkArming(t *testing.T, a, b *end) {
	write := a.filled(8).request(verbs.OpWrite, 8, b.filled(8))
	q, _ := a.connect(b, nil, nil)
	for range 3 {
		q.run(write, verbs.Success)
		require.NoError(t, q.cq.Arm())
		q.expectNothing()
		require.Empty(t, q.notified, "one notification for each Arm, and only after a completion")
		q.post(write)
		select {
		case <-q.notified:
		case <-time.After(patience):
			require.FailNow(t, "no notification")
		}
		q.expect(0, verbs.Success)
	}
}

func checkFlush(t *testing.T, a, b *end) {
	m := a.filled(8)
	sender, receiver := a.connect(b, nil, nil)
	toError := func(q *queuePair) {
		require.NoError(t, q.Modify(&verbs.QPAttr{State: verbs.StateError}, verbs.AttrState))
	}
	send := m.request(verbs.OpSend, 8, nil)
	for send.ID = 0; send.ID < 3; send.ID++ {
		sender.post(send) // waits for a receive
	}
	toError(sender)
	for id := range uint64(3) {
		sender.expect(id, verbs.Flushed)
	}
	send.Flags = 0
	sender.run(send, verbs.Flushed)
	receiver.expectNothing()

	receiver, _ = a.connect(b, nil, nil)
	postReceive(t, receiver, 7, m.segment(0, 8))
	postReceive(t, receiver, 8, m.segment(0, 8))
	toError(receiver)
	receiver.expect(7, verbs.Flushed)
	receiver.expect(8, verbs.Flushed)
}
