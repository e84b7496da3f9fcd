package verbstest

import (
	"cmp"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	patience  = 2 * time.Minute       // for what must come; emulated machines are slow
	quietTime = 20 * time.Millisecond // for what must not
)

const (
	verbsQKey   = 0x1ee7a330
	verbsPSN    = 1<<24 - 3 // wraps at once
	verbsInline = 64
	verbsRights = verbs.LocalWrite | verbs.RemoteWrite | verbs.RemoteRead | verbs.RemoteAtomic

	maskInitRC = verbs.AttrState | verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrAccess
	maskInitUD = verbs.AttrState | verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey
	maskRTR    = verbs.AttrState | verbs.AttrPath | verbs.AttrPathMTU | verbs.AttrDestQP | verbs.AttrRecvPSN |
		verbs.AttrReadsIn | verbs.AttrRNRTimer
	maskRTS = verbs.AttrState | verbs.AttrTimeout | verbs.AttrRetries | verbs.AttrRNRRetries | verbs.AttrSendPSN |
		verbs.AttrReadsOut
)

// end is an open device. All that it makes is closed with the test.
type end struct {
	Side
	t      *testing.T
	device verbs.Device
	port   verbs.PortAttr
}

func openEnd(t *testing.T, side Side) *end {
	require.NotEmpty(t, side.GIDs, "a Side needs a GID index")
	side.Port = cmp.Or(side.Port, 1)
	device, err := side.Provider.Open(side.Device, func(verbs.Event) {})
	e := &end{Side: side, t: t, device: device}
	e.own(device, err)
	e.port, err = device.QueryPort(side.Port)
	require.NoError(t, err)
	return e
}

func (e *end) own(object io.Closer, err error) {
	e.t.Helper()
	require.NoError(e.t, err)
	e.t.Cleanup(func() { require.NoError(e.t, object.Close()) })
}

func (e *end) gid(which int) verbs.GID {
	gid, err := e.device.QueryGID(e.Port, e.GIDs[which])
	require.NoError(e.t, err)
	return gid
}

func (e *end) pathTo(peer *end, which int) verbs.AHAttr {
	path := verbs.AHAttr{
		Port: e.Port, LID: peer.port.LID, Global: true, GID: peer.gid(which), GIDIndex: e.GIDs[which],
		TrafficClass: 0x68, HopLimit: 64,
	}
	if e.port.LinkLayer == verbs.Ethernet {
		path.LID = 0xc000
	}
	return path
}

// memory is registered at an iova that is not its address.
type memory struct {
	verbs.MR
	data []byte
	iova uint64
}

func (e *end) memory(size int, access verbs.Access) *memory {
	const offset = 64
	pages, err := unix.Mmap(-1, 0, offset+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { require.NoError(e.t, unix.Munmap(pages)) })
	m := &memory{data: pages[offset:], iova: uint64(77*os.Getpagesize() + offset)}
	m.MR, err = e.device.Register(m.data, m.iova, access)
	e.own(m.MR, err)
	return m
}

// filled returns memory in which no two packets' worth of bytes are alike.
func (e *end) filled(size int) *memory {
	m := e.memory(size, verbsRights)
	for i := range m.data {
		m.data[i] = byte(1 + i%251)
	}
	return m
}

func (m *memory) segment(offset, length int) verbs.Segment {
	return verbs.Segment{Data: m.data[offset:][:length], Address: m.iova + uint64(offset), Key: m.LKey()}
}

// request is a signaled one on m's first bytes, and on those of remote if given.
func (m *memory) request(op verbs.Opcode, length int, remote *memory) verbs.SendRequest {
	r := verbs.SendRequest{Op: op, Flags: verbs.Signaled, Local: [2]verbs.Segment{m.segment(0, length)}}
	if remote != nil {
		r.RemoteAddress, r.RemoteKey = remote.iova, remote.RKey()
	}
	return r
}

// queuePair has one CQ of its own.
type queuePair struct {
	verbs.QP
	t        *testing.T
	cq       verbs.CQ
	notified chan struct{}
}

func (e *end) newQP(kind verbs.QPType, srq verbs.SRQ) *queuePair {
	q := &queuePair{t: e.t, notified: make(chan struct{}, 64)}
	var err error
	q.cq, err = e.device.CreateCQ(256, func() { q.notified <- struct{}{} })
	e.own(q.cq, err)
	q.QP, err = e.device.CreateQP(verbs.QPInit{
		Type: kind, SendCQ: q.cq, RecvCQ: q.cq, SRQ: srq, QPLimits: verbs.QPLimits{Sends: 15, Receives: 15, Inline: verbsInline},
	})
	e.own(q.QP, err)
	return q
}

func (e *end) attrTo(peer *end, qp uint32) verbs.QPAttr {
	return verbs.QPAttr{
		Access: verbsRights, Port: e.Port, QKey: verbsQKey, Path: e.pathTo(peer, 0), PathMTU: verbs.MTU1024, DestQP: qp,
		RecvPSN: verbsPSN, SendPSN: verbsPSN, ReadsIn: 4, ReadsOut: 4, Timeout: 18, Retries: 6, RNRRetries: 7, RNRTimer: 12,
	}
}

// advance moves the QP from Reset through one state for each mask.
func (q *queuePair) advance(attr verbs.QPAttr, masks ...verbs.QPMask) {
	for i, mask := range masks {
		attr.State = verbs.StateInit + verbs.QPState(i)
		require.NoError(q.t, q.Modify(&attr, mask))
	}
}

// connect joins two new RC QPs. srq is the peer's, and edit changes both sides.
func (e *end) connect(peer *end, srq verbs.SRQ, edit func(*verbs.QPAttr)) (ours, theirs *queuePair) {
	ours, theirs = e.newQP(verbs.RC, nil), peer.newQP(verbs.RC, srq)
	for q, attr := range map[*queuePair]verbs.QPAttr{ours: e.attrTo(peer, theirs.Number()), theirs: peer.attrTo(e, ours.Number())} {
		if edit != nil {
			edit(&attr)
		}
		q.advance(attr, maskInitRC, maskRTR, maskRTS)
	}
	return ours, theirs
}

func (e *end) datagramQP() *queuePair {
	q := e.newQP(verbs.UD, nil)
	q.advance(verbs.QPAttr{Port: e.Port, QKey: verbsQKey}, maskInitUD, verbs.AttrState, verbs.AttrState|verbs.AttrSendPSN)
	return q
}

func (q *queuePair) post(requests ...verbs.SendRequest) {
	q.t.Helper()
	n, err := q.PostSend(requests)
	require.NoError(q.t, err)
	require.Len(q.t, requests, n)
}

func postReceive(t *testing.T, to verbs.Receiver, id uint64, buffer verbs.Segment) {
	t.Helper()
	n, err := to.PostRecv([]verbs.RecvRequest{{ID: id, Local: buffer}})
	require.NoError(t, err)
	require.Equal(t, 1, n)
}

func (q *queuePair) pollFor(d time.Duration) (verbs.Completion, bool) {
	var c [1]verbs.Completion
	for end := time.Now().Add(d); ; time.Sleep(100 * time.Microsecond) {
		late := time.Now().After(end)
		n, err := q.cq.Poll(c[:])
		require.NoError(q.t, err)
		if n == 1 || late {
			return c[0], n == 1
		}
	}
}

// expect waits for the next completion, which has the ID and one of the statuses.
func (q *queuePair) expect(id uint64, statuses ...verbs.Status) verbs.Completion {
	q.t.Helper()
	c, ok := q.pollFor(patience)
	require.True(q.t, ok, "no completion for request %d", id)
	require.Contains(q.t, statuses, c.Status, "request %d: %v", id, c.Status)
	require.Equal(q.t, id, c.ID)
	require.Equal(q.t, q.Number(), c.QP)
	return c
}

func (q *queuePair) expectNothing() {
	q.t.Helper()
	c, ok := q.pollFor(quietTime)
	require.False(q.t, ok, "unexpected completion %+v", c)
}

// run posts one request and waits for it.
func (q *queuePair) run(r verbs.SendRequest, statuses ...verbs.Status) {
	q.t.Helper()
	q.post(r)
	q.expect(r.ID, statuses...)
}
