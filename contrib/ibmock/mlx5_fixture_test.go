package ibmock_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var be = binary.BigEndian

// fromHex formats, and reads the result as hexadecimal bytes.
func fromHex(format string, args ...any) []byte {
	return must(hex.DecodeString(strings.ReplaceAll(fmt.Sprintf(format, args...), " ", "")))
}

// ringEnd is an end that is driven by hand, through rings of 8 blocks, 4 receives
// and 16 completions.
type ringEnd struct {
	*end
	mlx5               mlx5dv.Direct
	queues             verbs.Queues
	init               verbs.QPInit
	rings              mlx5dv.QPRings
	cqRing             mlx5dv.CQRing
	srq                mlx5dv.SRQRing
	notified           atomic.Int32
	produced, consumed int
	received, half     int
}

type ringSetup struct {
	host          ibmock.Description
	ud, srq       bool
	gid, response int
	refusal       string // what Fabric.Close must say
}

// ringPair joins two QPs, whose number is 0x104.
func ringPair(t *testing.T, s ringSetup) (f *ibmock.Fabric, a, b *ringEnd) {
	t.Helper()
	if s.host.Devices == nil {
		s.host = ibmock.InfiniBandHost()
	}
	if device := &s.host.Devices[0]; device.CQESize == 0 {
		device.CQESize = 64 // the tests' offsets are those of such an entry
	}
	f = ibmock.NewFabric(ibmock.Options{})
	t.Cleanup(func() {
		if s.refusal == "" {
			require.NoError(t, f.Close())
		} else {
			require.ErrorContains(t, f.Close(), s.refusal)
		}
	})
	a, b = newRingEnd(t, must(f.AddHost(s.host)), s), newRingEnd(t, must(f.AddPeer(s.host)), s)
	join(a.end, b.end, nil)
	return f, a, b
}

func newRingEnd(t *testing.T, h *ibmock.Host, s ringSetup) *ringEnd {
	t.Helper()
	kind := verbs.RC
	if s.ud {
		kind = verbs.UD
	}
	e := &ringEnd{end: newEnd(t, h, kind, s.gid)}
	e.mlx5, _ = e.device.(mlx5dv.Direct)
	e.queues = must(e.mlx5.OpenRings())
	e.cq = owned(t, must(e.queues.CreateCQ(15, func() { e.notified.Add(1) })))
	e.init = verbs.QPInit{Type: kind, SendCQ: e.cq, RecvCQ: e.cq, QPLimits: verbs.QPLimits{Sends: 4, Receives: 4}, InlineResponse: s.response}
	if s.srq {
		e.init.SRQ = owned(t, must(e.queues.CreateSRQ(3)))
		e.srq = must(e.mlx5.SRQRing(e.init.SRQ))
	}
	for e.qp.Number() != 0x104 {
		e.qp = owned(t, must(e.queues.CreateQP(e.init)))
	}
	e.rings, e.cqRing = must(e.mlx5.QPRings(e.qp)), must(e.mlx5.CQRing(e.cq))
	return e
}

func (e *end) pointer(offset, n int) []byte {
	return fromHex("%08x %08x %016x", n, e.mr.LKey(), e.segment(offset, n).Address)
}

func (e *end) remote() []byte {
	return fromHex("%016x %08x 00000000", e.segment(0, 0).Address, e.mr.RKey())
}

// entry makes the next signalled entry.
func (e *ringEnd) entry(opcode byte, segments ...[]byte) []byte {
	var body []byte
	for _, s := range segments {
		body = append(append(body, s...), make([]byte, -len(s)&15)...)
	}
	return append(fromHex("00%04x%02x %06x%02x 00000008 00000000", uint16(e.produced), opcode, e.qp.Number(), 1+len(body)/16), body...)
}

func (e *ringEnd) write(entry []byte) {
	for i, b := range entry {
		e.rings.Send.Memory[(e.produced*64+i)%len(e.rings.Send.Memory)] = b
	}
	e.produced += (len(entry) + 63) / 64
	be.PutUint32(e.rings.Record[4:], uint32(e.produced&0xffff))
}

func (e *ringEnd) ring(data []byte) {
	copy(e.rings.Doorbell.Memory[e.half:], data)
	e.rings.Doorbell.Written(e.half, len(data))
	e.half ^= e.rings.BlueFlame
}

func (e *ringEnd) submit(entry []byte) {
	e.write(entry)
	e.ring(entry[:8])
}

func padded(entry []byte) []byte { return append(entry, make([]byte, -len(entry)&63)...) }

func (e *ringEnd) offer(segment []byte) {
	copy(e.rings.Receive.Memory[e.received%4*16:], segment)
	e.received++
	be.PutUint32(e.rings.Record, uint32(e.received))
}

func (e *ringEnd) share(index, link int, segment []byte) {
	be.PutUint16(e.srq.Memory[index*e.srq.Stride+2:], uint16(link))
	copy(e.srq.Memory[index*e.srq.Stride+16:], segment)
	e.received++
	be.PutUint32(e.srq.Record, uint32(e.received))
}

// next waits for a completion, and returns its last 64 bytes and all of it. The
// consumer record stays one behind, so that they last until the next call.
func (e *ringEnd) next() (cqe, whole []byte) {
	r := &e.cqRing
	be.PutUint32(r.Record, uint32(e.consumed))
	whole = r.Memory[e.consumed%r.Count*r.Stride:][:r.Stride]
	cqe = whole[r.Stride-64:]
	for deadline := time.Now().Add(20 * time.Second); ; runtime.Gosched() {
		var last [4]byte
		binary.NativeEndian.PutUint32(last[:], word.At32(cqe[60:]).Load())
		if last[3]>>4 != 15 && int(last[3]&1) == e.consumed/r.Count&1 {
			e.consumed++
			return cqe, whole
		}
		if time.Now().After(deadline) {
			e.tb.Fatal("no completion")
		}
	}
}

// expect checks bytes 54 to 63 of the next completion, less the owner bit.
func (e *ringEnd) expect(format string, args ...any) (whole []byte) {
	e.tb.Helper()
	cqe, whole := e.next()
	tail := [10]byte(cqe[54:])
	tail[9] &^= 1
	require.Equal(e.tb, fromHex(format, args...), tail[:])
	return whole
}

func (e *ringEnd) arm(sequence int) {
	command := fromHex("%x0%06x %08x", sequence, e.consumed, e.cqRing.Number)
	copy(e.cqRing.Record[4:], command)
	copy(e.cqRing.UAR.Memory[0x20:], command)
	e.cqRing.UAR.Written(0x20, 8)
}

// vector addresses the peer.
func (e *ringEnd) vector() []byte {
	v := must(e.mlx5.AddressVector(owned(e.tb, must(e.queues.CreateAH(e.attr.Path)))))
	return append(fromHex("00000007 00000000 80000104"), v[12:]...)
}

func hostWith(edit func(*ibmock.Device)) ibmock.Description {
	d := ibmock.InfiniBandHost()
	edit(&d.Devices[0])
	return d
}
