package ibmock_test

import (
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const allRights = verbs.LocalWrite | verbs.RemoteWrite | verbs.RemoteRead | verbs.RemoteAtomic

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func owned[T io.Closer](tb testing.TB, object T) T {
	tb.Helper()
	tb.Cleanup(func() { require.NoError(tb, object.Close()) })
	return object
}

func twoHosts(tb testing.TB, d ibmock.Description) (f *ibmock.Fabric, a, b *ibmock.Host) {
	tb.Helper()
	f = owned(tb, ibmock.NewFabric(ibmock.Options{Seed: 1}))
	return f, must(f.AddHost(d)), must(f.AddPeer(d))
}

func sample(name string) ibmock.Description {
	return must(ibmock.LoadHost("testdata/hosts/" + name + ".json"))
}

// end is a QP on a host's first device, with one region.
type end struct {
	tb     testing.TB
	device verbs.Device
	events chan verbs.Event
	cq     verbs.CQ
	qp     verbs.QP
	kind   verbs.QPType
	data   []byte
	mr     verbs.MR
	attr   verbs.QPAttr
	ah     verbs.AH
	peer   *end
	sends  [1]verbs.SendRequest
	recvs  [1]verbs.RecvRequest
	polled [1]verbs.Completion
}

func newEnd(tb testing.TB, h *ibmock.Host, kind verbs.QPType, gid int) *end {
	tb.Helper()
	e := &end{tb: tb, kind: kind, events: make(chan verbs.Event, 16)}
	e.device = owned(tb, must(h.Open(must(h.Devices())[0], func(event verbs.Event) { e.events <- event })))
	e.cq = owned(tb, must(e.device.CreateCQ(1024, nil)))
	e.qp = owned(tb, must(e.device.CreateQP(verbs.QPInit{
		Type: kind, SendCQ: e.cq, RecvCQ: e.cq, QPLimits: verbs.QPLimits{Sends: 256, Receives: 512, Inline: 64},
	})))
	e.register(make([]byte, 1<<16))
	e.attr = verbs.QPAttr{
		Access: allRights, Port: 1, QKey: 7, PathMTU: verbs.MTU1024, ReadsIn: 1, ReadsOut: 1, Timeout: 18, Retries: 7, RNRRetries: 7,
		Path: verbs.AHAttr{Port: 1, Global: true, GIDIndex: gid},
	}
	return e
}

func (e *end) register(data []byte) {
	e.data, e.mr = data, owned(e.tb, must(e.device.Register(data, uint64(word.Address(data)), allRights)))
}

// join connects two ends. edit may spoil the first one's attributes.
func join(a, b *end, edit func(*verbs.QPAttr)) {
	a.peer, b.peer = b, a
	for _, e := range []*end{a, b} {
		e.attr.DestQP = e.peer.qp.Number()
		e.attr.Path.LID = must(e.peer.device.QueryPort(1)).LID
		e.attr.Path.GID = must(e.peer.device.QueryGID(1, e.peer.attr.Path.GIDIndex))
		if e == a && edit != nil {
			edit(&e.attr)
		}
		masks := []verbs.QPMask{
			verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrAccess,
			verbs.AttrPath | verbs.AttrPathMTU | verbs.AttrDestQP | verbs.AttrRecvPSN | verbs.AttrReadsIn | verbs.AttrRNRTimer,
			verbs.AttrTimeout | verbs.AttrRetries | verbs.AttrRNRRetries | verbs.AttrSendPSN | verbs.AttrReadsOut,
		}
		if e.kind == verbs.UD {
			masks = []verbs.QPMask{verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey, 0, verbs.AttrSendPSN}
			e.ah = owned(e.tb, must(e.device.CreateAH(e.attr.Path)))
		}
		for _, mask := range masks {
			e.attr.State++
			require.NoError(e.tb, e.qp.Modify(&e.attr, mask|verbs.AttrState))
		}
	}
}

// roce is two joined ends on RoCE v2 over IPv4.
func roce(tb testing.TB, kind verbs.QPType) (f *ibmock.Fabric, a, b *end) {
	tb.Helper()
	f, ha, hb := twoHosts(tb, ibmock.RoCEHost())
	a, b = newEnd(tb, ha, kind, 3), newEnd(tb, hb, kind, 3)
	join(a, b, nil)
	return f, a, b
}

func (e *end) segment(offset, n int) verbs.Segment {
	return verbs.Segment{Data: e.data[offset:][:n], Address: uint64(word.Address(e.data[offset:])), Key: e.mr.LKey()}
}

// post works on n bytes at offset here, and at the start of the peer's region.
func (e *end) post(op verbs.Opcode, offset, n int) {
	e.sends[0] = verbs.SendRequest{
		Op: op, Flags: verbs.Signaled, Local: [2]verbs.Segment{e.segment(offset, n)}, Operand: 1,
		RemoteAddress: e.peer.segment(0, 0).Address, RemoteKey: e.peer.mr.RKey(), AH: e.ah, DestQP: e.attr.DestQP, QKey: 7,
	}
	must(e.qp.PostSend(e.sends[:]))
}

func (e *end) receive(offset, n int) {
	e.recvs[0] = verbs.RecvRequest{ID: uint64(offset), Local: e.segment(offset, n)}
	must(e.qp.PostRecv(e.recvs[:]))
}

func (e *end) poll() bool { return must(e.cq.Poll(e.polled[:])) == 1 }

func (e *end) wait() verbs.Status {
	for deadline := time.Now().Add(20 * time.Second); !e.poll(); runtime.Gosched() {
		if time.Now().After(deadline) {
			e.tb.Fatal("no completion")
		}
	}
	return e.polled[0].Status
}

func (e *end) run(op verbs.Opcode, n int) verbs.Status {
	e.post(op, 0, n)
	return e.wait()
}
