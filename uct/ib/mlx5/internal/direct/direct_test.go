package direct

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// bare is a device that has memory and does nothing: the tests write its entries.
type bare struct {
	mlx5dv.Direct
	verbs.Queues
	cq       mlx5dv.CQRing
	srq      mlx5dv.SRQRing
	qps      []mlx5dv.QPRings
	register []byte
	notify   func()
	produced int
}

type idleCQ struct{ verbs.CQ }

func (idleCQ) Close() error { return nil }

// object is a QP or an SRQ.
type object struct {
	verbs.QP
	number uint32
}

func (object) Close() error                             { return nil }
func (object) Modify(*verbs.QPAttr, verbs.QPMask) error { return nil }
func (object) Limits() verbs.QPLimits                   { return verbs.QPLimits{Sends: 4, Inline: 188} }
func (o object) Number() uint32                         { return o.number }

const firstQP = 0x104

func ring(count, stride int) mlx5dv.Ring {
	return mlx5dv.Ring{Memory: make([]byte, count*stride), Count: count, Stride: stride}
}

func newBare(entrySize int) *bare {
	b := &bare{
		cq:  mlx5dv.CQRing{Ring: ring(8, entrySize), Number: 0x77, Record: make([]byte, 8), UAR: mlx5dv.Register{Memory: make([]byte, 64)}},
		srq: mlx5dv.SRQRing{Ring: ring(32, 32), Record: make([]byte, 8), Tail: 31}, register: make([]byte, 512),
	}
	for i := range b.cq.Count {
		b.cq.Memory[(i+1)*entrySize-1] = 0xf0
	}
	for i := range b.srq.Tail {
		b.srq.Memory[i*32+3] = byte(i + 1)
	}
	return b
}

func (b *bare) OpenRings() (verbs.Queues, error)            { return b, nil }
func (b *bare) CQRing(verbs.CQ) (mlx5dv.CQRing, error)      { return b.cq, nil }
func (b *bare) SRQRing(verbs.SRQ) (mlx5dv.SRQRing, error)   { return b.srq, nil }
func (b *bare) QPRings(qp verbs.QP) (mlx5dv.QPRings, error) { return b.qps[qp.Number()-firstQP], nil }
func (b *bare) CreateSRQ(int) (verbs.SRQ, error)            { return object{}, nil }

func (b *bare) CreateCQ(_ int, notify func()) (verbs.CQ, error) {
	b.notify = notify
	return idleCQ{}, nil
}

func (b *bare) CreateQP(verbs.QPInit) (verbs.QP, error) {
	b.qps = append(b.qps, mlx5dv.QPRings{
		Send: ring(8, 64), Receive: ring(16, 16), Record: make([]byte, 8),
		Doorbell: mlx5dv.Register{Memory: b.register}, BlueFlame: 256,
	})
	return object{number: uint32(firstQP + len(b.qps) - 1)}, nil
}

// complete writes the next completion entry, with data inside it.
func (b *bare) complete(opcode byte, qp verbs.QP, counter int, data string) []byte {
	whole := b.cq.Memory[b.produced%b.cq.Count*b.cq.Stride:][:b.cq.Stride]
	clear(whole)
	e := whole[len(whole)-64:]
	e[63] = opcode<<4 | byte(b.produced/b.cq.Count%2)
	if len(data) > 32 {
		copy(whole, data)
		e[63] |= 8
	} else if copy(e, data) > 0 {
		e[63] |= 4
	}
	binary.BigEndian.PutUint32(e[44:], uint32(len(data)))
	binary.BigEndian.PutUint32(e[56:], qp.Number())
	binary.BigEndian.PutUint16(e[60:], uint16(counter))
	b.produced++
	return e
}

type bench struct {
	*require.Assertions
	device *bare
	cq     verbs.CQ
	srq    verbs.SRQ
	a, b   verbs.QP
}

func newBench(t *testing.T, entrySize int) *bench {
	r := &bench{Assertions: require.New(t), device: newBare(entrySize)}
	q, err := New(r.device)
	r.NoError(err)
	r.cq, err = q.CreateCQ(8, func() {})
	r.NoError(err)
	r.srq, err = q.CreateSRQ(31)
	r.NoError(err)
	for _, qp := range []*verbs.QP{&r.a, &r.b} {
		*qp, err = q.CreateQP(verbs.QPInit{Type: verbs.RC, SendCQ: r.cq, RecvCQ: r.cq, SRQ: r.srq})
		r.NoError(err)
		r.NoError((*qp).Modify(&verbs.QPAttr{State: verbs.StateRTS}, verbs.AttrState))
	}
	return r
}

func (r *bench) post(qp verbs.QP, requests ...verbs.SendRequest) {
	_, err := qp.PostSend(requests)
	r.NoError(err)
}

func (r *bench) poll() []verbs.Completion {
	into := make([]verbs.Completion, 16)
	n, err := r.cq.Poll(into)
	r.NoError(err)
	return into[:n]
}

// fill posts receives until the SRQ is full, and returns their buffers by ID.
func (r *bench) fill() (buffers [][]byte) {
	for {
		local := verbs.Segment{Data: make([]byte, 64)}
		if _, err := r.srq.PostRecv([]verbs.RecvRequest{{ID: uint64(len(buffers)), Local: local}}); err != nil {
			r.ErrorIs(err, syscall.ENOMEM)
			return buffers
		}
		buffers = append(buffers, local.Data)
	}
}

func inline(data []byte) verbs.SendRequest {
	return verbs.SendRequest{Op: verbs.OpSend, Flags: verbs.Inline, Local: [2]verbs.Segment{{Data: data[:5]}, {Data: data[5:]}}}
}

func TestWriteAsLibmlx5PostsIt(t *testing.T) {
	const want = "00000008 00010403 00000008 00000000 00000000 00aabb00 00000066 00000000 00000008 00000055 00000000 00001000"
	r := newBench(t, 64)
	r.post(r.a, verbs.SendRequest{
		Op: verbs.OpWrite, Flags: verbs.Signaled, RemoteAddress: 0xaabb00, RemoteKey: 0x66,
		Local: [2]verbs.Segment{{Data: make([]byte, 8), Address: 0x1000, Key: 0x55}},
	})
	rings := r.device.qps[0]
	r.Equal(strings.ReplaceAll(want, " ", ""), hex.EncodeToString(rings.Send.Memory[:48]))
	r.Equal(rings.Send.Memory[:64], r.device.register[:64])
	r.Equal("0000000000000001", hex.EncodeToString(rings.Record))
}

func TestInlineDataWraps(t *testing.T) {
	r := newBench(t, 64)
	data := []byte(strings.Repeat("0123456789abcdefg", 10))
	r.post(r.a, inline(data), inline(data))
	_, err := r.a.PostSend([]verbs.SendRequest{inline(data)})
	r.ErrorIs(err, syscall.ENOMEM)
	r.device.complete(0, r.a, 0, "")
	r.Len(r.poll(), 1)

	r.post(r.a, inline(data))
	memory := r.device.qps[0].Send.Memory
	entry := append(bytes.Clone(memory[6*64:]), memory[:64]...)
	r.Equal(data, entry[20:][:len(data)])
	r.Equal(entry, r.device.register[256:][:192], "the second doorbell takes the second half")
}

func TestQPsTakeTurnsOnARegister(t *testing.T) {
	r := newBench(t, 64)
	var running sync.WaitGroup
	for i, of := range []verbs.QP{r.a, r.b} {
		running.Go(func() {
			p, request := of.(*qp), []verbs.SendRequest{inline(bytes.Repeat([]byte{byte(i + 1)}, 172))}
			for range 50_001 {
				p.send.done = p.send.posted
				if _, err := p.PostSend(request); !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	running.Wait()
	shared := r.a.(*qp).bell.shared
	r.Same(shared, r.b.(*qp).bell.shared)
	r.Zero(shared.half, "an even number of doorbells")

	shared.locked = 1
	bell := &r.a.(*qp).bell
	before := bytes.Clone(r.device.register)
	r.False(tryRing(bell, &segment{1, 2, 3}, 0))
	r.Equal(before, r.device.register)
}

func TestArmingCountsEvents(t *testing.T) {
	r := newBench(t, 64)
	r.post(r.a, verbs.SendRequest{})
	r.device.complete(0, r.a, 0, "")
	r.poll()
	for _, word := range []string{"00000001", "10000001", "20000001", "30000001", "00000001"} {
		r.NoError(r.cq.Arm())
		r.Equal("00000001"+word, hex.EncodeToString(r.device.cq.Record))
		r.Equal(word+"00000077", hex.EncodeToString(r.device.cq.UAR.Memory[0x20:0x28]))
		r.device.notify()
	}
}

func TestCloseKeepsTheOthersCompletions(t *testing.T) {
	for size, text := range map[int]string{64: "short", 128: strings.Repeat("long", 16)} {
		r := newBench(t, size)
		buffers := r.fill()
		for entry := range 6 { // so that the rest lie across the ring's end
			r.device.complete(2, r.a, 30-entry, "")
		}
		r.Len(r.poll(), 6)
		for entry, qp := range []verbs.QP{r.b, r.a, r.b, r.a, r.a} {
			r.device.complete(2, qp, entry, text)
		}
		r.NoError(r.a.Close())
		length := uint32(len(text))
		r.Equal([]verbs.Completion{{ID: 0, QP: firstQP + 1, Length: length}, {ID: 2, QP: firstQP + 1, Length: length}}, r.poll())
		r.Equal(text, string(buffers[0][:length]))
		r.Equal(text, string(buffers[2][:length]))
		r.Len(r.fill(), 11, "every entry came back")
	}
}

func TestRepliesInCompletions(t *testing.T) {
	r := newBench(t, 64)
	read, old := make([]byte, 8), make([]byte, 8)
	r.post(r.a, verbs.SendRequest{Op: verbs.OpRead, Local: [2]verbs.Segment{{Data: read[:3]}, {Data: read[3:]}}},
		verbs.SendRequest{Op: verbs.OpFetchAdd, Local: [2]verbs.Segment{{Data: old}}})
	r.device.complete(0, r.a, 0, "abcdefgh")[56] = 0x10
	r.device.complete(0, r.a, 1, "\x01\x02\x03\x04\x05\x06\x07\x08")[56] = 0x12
	r.Len(r.poll(), 2)
	r.Equal("abcdefgh", string(read))
	r.Equal(uint64(0x0102030405060708), binary.NativeEndian.Uint64(old))
}

func TestResetStartsAfresh(t *testing.T) {
	r := newBench(t, 64)
	r.post(r.a, verbs.SendRequest{ID: 1}, verbs.SendRequest{ID: 2})
	r.device.complete(13, r.a, 0, "")
	r.NoError(r.a.Modify(&verbs.QPAttr{State: verbs.StateReset}, verbs.AttrState))
	r.Equal(make([]byte, 8), r.device.qps[0].Record)
	r.NoError(r.a.Modify(&verbs.QPAttr{State: verbs.StateRTS}, verbs.AttrState))
	r.post(r.a, verbs.SendRequest{ID: 3})
	e := r.device.complete(13, r.a, 0, "")
	e[54], e[55] = 0x81, 0x15
	r.Equal([]verbs.Completion{{ID: 3, QP: firstQP, Status: verbs.RetryExceeded, Vendor: 0x81}}, r.poll())
}

func TestStrangeCompletionsBreakTheQueue(t *testing.T) {
	for name, spoil := range map[string]func(e []byte){
		"opcode":     func(e []byte) { e[63] = 0xc0 },
		"compressed": func(e []byte) { e[63] |= 0x0c },
		"too wide":   func(e []byte) { e[63] |= 0x08 },
		"QP":         func(e []byte) { e[57] = 9 },
		"SRQ entry":  func(e []byte) { e[60] = 9 },
	} {
		r := newBench(t, 64)
		r.fill()
		r.device.complete(2, r.a, 0, "")
		spoil(r.device.complete(2, r.a, 1, ""))
		r.Len(r.poll(), 1, name)
		_, err := r.cq.Poll(make([]verbs.Completion, 1))
		r.ErrorIs(err, syscall.EIO, name)
		r.device.complete(2, r.a, 2, "")
		r.Len(r.poll(), 1, "the queue goes on behind it: %s", name)
	}
}

func TestUnknownLayouts(t *testing.T) {
	for why, spoil := range map[string]func(*bare){
		"stride of 256":   func(b *bare) { b.cq.Ring = ring(8, 256) },
		"of 6 entries":    func(b *bare) { b.cq.Count = 6 },
		"record of 4":     func(b *bare) { b.cq.Record = b.cq.Record[:4] },
		"UAR page":        func(b *bare) { b.cq.UAR.Memory = nil },
		"stride of 16":    func(b *bare) { b.srq.Stride = 16 },
		"from 0 to 31":    func(b *bare) { b.srq.Memory[3] = 0 },
		"doorbell of 256": func(b *bare) { b.register = b.register[:256] },
	} {
		device := newBare(64)
		spoil(device)
		q, err := New(device)
		require.NoError(t, err)
		err = Probe(q)
		require.ErrorIs(t, err, ucs.ErrUnsupported, why)
		require.ErrorContains(t, err, why)
	}
}
