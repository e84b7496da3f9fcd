package ud_test

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	rawBuffers = 128
	rawSize    = 4096 + verbs.GRHSize
	ucxQKey    = 0x1ee7a330
)

// raw is a bare UD queue pair, with which a test plays the peer byte by byte.
type raw struct {
	*rig
	view   *adapter.View
	pool   *adapter.Pool
	poller *adapter.Poller
	qp     verbs.QP
	to     *node
	id     []byte // of the endpoint at the other end, once known
}

// newRaw makes a queue pair on a node's port.
func (r *rig) newRaw(on, to *node) *raw {
	w := &raw{rig: r, view: on.view, to: to}
	var err error
	w.pool, err = w.view.Device.NewPool(rawBuffers+1, rawSize)
	r.closeAtEnd(w.pool, err)
	w.poller, err = w.view.NewPoller(2*rawBuffers, 2*rawBuffers, func() {})
	r.closeAtEnd(w.poller, err)
	w.qp, err = w.view.Queues.CreateQP(verbs.QPInit{
		Type: verbs.UD, SendCQ: w.poller.CQ, RecvCQ: w.poller.CQ,
		QPLimits: verbs.QPLimits{Sends: 1, Receives: rawBuffers},
	})
	r.closeAtEnd(w.qp, err)
	r.NoError(w.qp.Modify(&verbs.QPAttr{State: verbs.StateInit, Port: w.view.Port.Number, QKey: ucxQKey},
		verbs.AttrState|verbs.AttrPort|verbs.AttrQKey|verbs.AttrPKeyIndex))
	r.NoError(w.qp.Modify(&verbs.QPAttr{State: verbs.StateRTR}, verbs.AttrState))
	r.NoError(w.qp.Modify(&verbs.QPAttr{State: verbs.StateRTS}, verbs.AttrState|verbs.AttrSendPSN))
	for n := range rawBuffers {
		w.postReceive(n)
	}
	return w
}

func (w *raw) postReceive(n int) {
	_, err := w.qp.PostRecv([]verbs.RecvRequest{{ID: uint64(n), Local: w.pool.Segment(n, rawSize)}})
	w.NoError(err)
}

func (w *raw) address() uct.Address {
	return uct.Address{Device: w.view.Address(), Interface: binary.LittleEndian.AppendUint32(nil, w.qp.Number())[:3]}
}

// bytes reads hex, in which ID is the other endpoint's id, QPN and DEV are our
// address, and NAME is an empty host name and pid.
func (w *raw) bytes(text string) []byte {
	b, err := hex.DecodeString(strings.NewReplacer(" ", "", "ID", hex.EncodeToString(w.id),
		"QPN", hex.EncodeToString(w.address().Interface), "DEV", hex.EncodeToString(w.address().Device),
		"NAME", strings.Repeat("00", 20)).Replace(text))
	w.NoError(err)
	return b
}

// exchange sends a packet, and checks all that comes back.
func (w *raw) exchange(packet string, answers ...string) {
	w.t.Helper()
	w.same(answers, w.send(w.to.address.Device, w.bytes(packet)))
}

func (w *raw) expect(packets ...string) {
	w.t.Helper()
	w.same(packets, w.drain())
}

func (w *raw) same(packets []string, got [][]byte) {
	w.t.Helper()
	var want, have []string
	for _, p := range packets {
		want = append(want, hex.EncodeToString(w.bytes(p)))
	}
	for _, p := range got {
		have = append(have, hex.EncodeToString(p))
	}
	w.Equal(want, have)
}

// send sends a packet to the node's QP at a device address, and returns the answers.
func (w *raw) send(device, packet []byte) [][]byte {
	path, err := w.view.Path(device)
	w.NoError(err)
	handle, err := path.Acquire()
	w.NoError(err)
	defer func() { w.NoError(handle.Release()) }()
	copy(w.pool.Bytes(rawBuffers), packet)
	_, err = w.qp.PostSend([]verbs.SendRequest{{
		ID: rawBuffers, Op: verbs.OpSend, Flags: verbs.Signaled, Local: [2]verbs.Segment{w.pool.Segment(rawBuffers, len(packet))},
		AH: handle.AH, QKey: ucxQKey, DestQP: binary.LittleEndian.Uint32(append(slices.Clone(w.to.address.Interface), 0)),
	}})
	w.NoError(err)
	return w.drain()
}

func (w *raw) drain() (packets [][]byte) {
	for {
		w.settle()
		completions, err := w.poller.Poll()
		w.NoError(err)
		if len(completions) == 0 {
			return packets
		}
		for _, c := range completions {
			w.Equal(verbs.Success, c.Status)
			if n := int(c.ID); n < rawBuffers {
				packets = append(packets, slices.Clone(w.pool.Bytes(n)[verbs.GRHSize:c.Length]))
				w.postReceive(n)
			}
		}
	}
}

// request is from endpoint 0x030201, with conn_sn 7 and path 0. As from C, its
// padding is not zero.
const request = "ffffff20 0100 0000  01 aaaaaa QPN 010203 aaaa 07000000 00 aaaaaa  686f7374000000000000000000000000 39300000  DEV"

// reply is the answer to it.
const reply = "01020322 0100 0100  02 000000 ID00 000000000000000000000000 NAME"

// knock sends the request, and learns the endpoint's id from the reply.
func (w *raw) knock() {
	w.t.Helper()
	answers := w.send(w.to.address.Device, w.bytes(request))
	w.Len(answers, 1)
	w.id = answers[0][12:15]
	w.same([]string{reply}, answers)
}

func (w *raw) connect() *conn {
	w.t.Helper()
	w.knock()
	w.exchange("ID00 0200 0100")
	return w.to.takeAccepted()
}
