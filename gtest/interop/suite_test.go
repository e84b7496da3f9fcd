//go:build interop

package interop_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// This is Go's half of the protocol at the top of testdata/peer.c.

const (
	amHello = iota + 1
	amEcho
	amEchoed
)

const (
	tagEcho uint64 = (iota + 1) << 56
	tagEchoed
	tagCheck
	tagChecked
	tagStream
	tagDone
	tagSleep
	tagFlood
	tagBurst
	tagTrespass
	tagAwait
	tagDecline
	tagOverwrite

	kindMask = 0xff << 56
)

const (
	regionSize = 7 << 20
	regionSeed = 7
	dataOffset = 4096
	floodSize  = 1000
	readWrite  = ucp.RemoteRead | ucp.RemoteWrite
)

var le = binary.LittleEndian

func pattern(length int, seed uint64) []byte {
	b := make([]byte, length)
	for i := range b {
		b[i] = byte(i*31 + i>>8*7 + i>>16 + int(seed))
	}
	return b
}

var regionContent = pattern(regionSize, regionSeed)

func words(values ...uint64) (b []byte) {
	for _, v := range values {
		b = le.AppendUint64(b, v)
	}
	return b
}

// side is our worker, and its region.
type side struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	network network
	node    *gtest.Node
	worker  *ucp.Worker
	memory  *ucp.Memory
	seed    uint64
}

func options(n network, env ...string) ucp.Options {
	return ucp.Options{
		AllowCPeers: true, AllowEmulation: true,
		Config: gtest.Env(append(append([]string{"UCX_NET_DEVICES=all"}, env...), n.goEnv...)...),
	}
}

func newSide(p *cPeer, n network, o ucp.Options, mode ucp.CErrorMode) *side {
	p.t.Helper()
	s := &side{Assertions: require.New(p.t), t: p.t, ctx: p.ctx, network: n, node: gtest.NewNode(p.t, o), seed: 1000}
	var err error
	s.worker, err = s.node.Context.NewWorker(ucp.WorkerOptions{CErrorMode: mode})
	s.NoError(err)
	s.memory = s.node.Register(bytes.Clone(regionContent), readWrite)
	return s
}

// session is an endpoint to the C peer.
type session struct {
	*side
	ep     *ucp.Endpoint
	remote *ucp.Remote
}

func (s *side) sendHello(ep *ucp.Endpoint) {
	region := s.memory.ExportC()
	s.NoError(ep.SendActive(s.ctx, amHello, nil, append(words(region.Address, region.Length), region.Key...)))
}

func (s *side) read(m ucp.Message, err error) (ucp.Message, []byte) {
	s.t.Helper()
	s.NoError(err)
	data := make([]byte, m.Length)
	s.NoError(m.Read(s.ctx, data))
	return m, data
}

func (s *side) recvHello() *session {
	m, data := s.read(s.worker.RecvActive(s.ctx, amHello, nil, nil))
	remote, err := m.From.ImportC(ucp.CRegion{Address: le.Uint64(data), Length: le.Uint64(data[8:]), Access: readWrite, Key: data[16:]})
	s.NoError(err)
	return &session{s, m.From, remote}
}

// greet is the active side's step 1.
func (s *side) greet(ep *ucp.Endpoint) *session {
	s.sendHello(ep)
	session := s.recvHello()
	s.Same(ep, session.ep, "the peer's endpoint was not matched with ours")
	return session
}

// greeted is the passive side's step 1.
func (s *side) greeted() *session {
	session := s.recvHello()
	s.sendHello(session.ep)
	return session
}

func (s *side) same(want, got []byte) {
	s.t.Helper()
	s.True(bytes.Equal(want, got), "%d bytes differ from the %d expected", len(got), len(want))
}

func (s *side) recvTag(tag uint64, length int) []byte {
	s.t.Helper()
	data := make([]byte, length)
	info, err := s.worker.RecvTag(s.ctx, tag, ucp.ExactMask, data)
	s.NoError(err)
	s.Equal(length, info.Length)
	return data
}

func (s *session) sendTag(tag uint64, data []byte) {
	s.t.Helper()
	s.NoError(s.ep.SendTag(s.ctx, tag, data))
}

// exercise is steps 2 and 3.
func (s *session) exercise(active bool) {
	if active {
		s.drive()
		s.checkPaths()
		s.serve()
	} else {
		s.serve()
		s.checkPaths()
		s.drive()
	}
}

// checkPaths must run before the last DONE, after which C may close.
func (s *session) checkPaths() {
	plan, err := s.ep.ExplainSend(nil)
	s.NoError(err)
	s.Contains(plan.Lanes[0], s.network.transport+"/")
	plan, err = s.remote.Explain(ucp.OpPut, make([]byte, 8))
	s.NoError(err)
	s.Equal(s.network.native, !plan.Emulated)
}

func (s *session) drive() {
	for _, size := range []int{0, 1, 8, 1000, 4070, 8170, 8184, 8185, 20000, 70000, 300000, 3 << 20} {
		if size > s.network.largest {
			break
		}
		s.echoTag(size, s.ep.SendTag)
		s.echoTag(size, s.ep.SendTagSync)
		s.echoActive(size)
		if size > 0 {
			s.echoStream(size)
			s.putAndGet(size)
		}
	}
	s.echoInRegion(min(s.network.largest, 300000))
	s.atomics()
	s.sendTag(tagDone, nil)
}

func (s *session) next(size int) (seed uint64, data []byte) {
	s.seed++
	return s.seed, pattern(size, s.seed)
}

func (s *session) echoTag(size int, send func(context.Context, uint64, []byte) error) {
	seed, data := s.next(size)
	s.NoError(send(s.ctx, tagEcho|seed, data), "%d bytes", size)
	s.same(data, s.recvTag(tagEchoed|seed, size))
}

// echoInRegion has the message in a Memory, whose key a rendezvous may pass on.
func (s *session) echoInRegion(size int) {
	seed, data := s.next(size)
	buf := s.memory.Bytes()[dataOffset:][:size]
	copy(buf, data)
	s.NoError(s.ep.SendTagSync(s.ctx, tagEcho|seed, buf))
	clear(buf)
	_, err := s.worker.RecvTag(s.ctx, tagEchoed|seed, ucp.ExactMask, buf)
	s.NoError(err)
	s.same(data, buf)
}

func (s *session) echoActive(size int) {
	seed, data := s.next(size)
	header := words(seed, 0)
	s.NoError(s.ep.SendActive(s.ctx, amEcho, header, data))
	m, back := s.read(s.worker.RecvActive(s.ctx, amEchoed, nil, nil))
	s.Equal(header, m.Header)
	s.same(data, back)
}

func (s *session) readStream(size int) []byte {
	stream := s.ep.Stream()
	deadline, _ := s.ctx.Deadline()
	s.NoError(stream.SetDeadline(deadline))
	data := make([]byte, size)
	_, err := io.ReadFull(stream, data)
	s.NoError(err)
	return data
}

func (s *session) writeStream(data []byte) {
	_, err := s.ep.Stream().Write(data)
	s.NoError(err)
}

func (s *session) echoStream(size int) {
	seed, data := s.next(size)
	s.sendTag(tagStream|seed, words(uint64(size)))
	s.writeStream(data)
	s.same(data, s.readStream(size))
}

func (s *session) putAndGet(size int) {
	seed, data := s.next(size)
	s.NoError(s.remote.Put(s.ctx, dataOffset, data))
	s.NoError(s.ep.Flush(s.ctx))
	s.sendTag(tagCheck|seed, words(dataOffset, uint64(size)))
	s.Equal(words(1), s.recvTag(tagChecked|seed, 8), "the owner's verdict on a put of %d bytes", size)

	s.NoError(s.remote.Get(s.ctx, uint64(regionSize-size), data))
	s.same(regionContent[regionSize-size:], data)
	s.ErrorIs(s.remote.Get(s.ctx, uint64(regionSize-size+1), data), ucs.ErrAccess)
}

func (s *session) atomics() {
	s.NoError(s.remote.Put(s.ctx, 0, words(100, 100)))
	for _, step := range []struct {
		op           ucp.Op
		operand, old uint32
	}{{ucp.OpAdd, 6, 100}, {ucp.OpSwap, 0xf0, 106}, {ucp.OpOr, 0x0f, 0xf0}, {ucp.OpAnd, 0x3c, 0xff}, {ucp.OpXor, 0xff, 0x3c}} {
		wide, err := s.remote.Atomic64(s.ctx, 0, step.op, uint64(step.operand))
		s.NoError(err)
		narrow, err := s.remote.Atomic32(s.ctx, 8, step.op, step.operand)
		s.NoError(err)
		s.Equal([]uint64{uint64(step.old), uint64(step.old)}, []uint64{wide, uint64(narrow)}, step.op)
	}
	for _, expected := range []uint32{1, 0xc3} {
		wide, err := s.remote.CompareSwap64(s.ctx, 0, uint64(expected), 77)
		s.NoError(err)
		narrow, err := s.remote.CompareSwap32(s.ctx, 8, expected, 78)
		s.NoError(err)
		s.Equal([]uint64{0xc3, 0xc3}, []uint64{wide, uint64(narrow)})
	}
	final := make([]byte, 16)
	s.NoError(s.remote.Get(s.ctx, 0, final))
	s.Equal(words(77, 78), final)
}

// serve answers until DONE.
func (s *session) serve() {
	ctx, stop := context.WithCancel(s.ctx)
	echoed := make(chan error, 1)
	go func() { echoed <- s.serveActive(ctx) }()
	defer func() {
		stop()
		s.ErrorIs(<-echoed, context.Canceled)
	}()
	for {
		m, data := s.read(s.worker.ClaimTag(s.ctx, 0, 0))
		switch seed := m.Tag &^ kindMask; m.Tag & kindMask {
		case tagEcho:
			s.same(pattern(len(data), seed), data)
			s.sendTag(tagEchoed|seed, data)
		case tagCheck:
			part := s.memory.Bytes()[le.Uint64(data):][:le.Uint64(data[8:])]
			s.same(pattern(len(part), seed), part)
			s.sendTag(tagChecked|seed, words(1))
		case tagStream:
			s.writeStream(s.readStream(int(le.Uint64(data))))
		default:
			s.Equal(tagDone, m.Tag)
			return
		}
	}
}

func (s *session) serveActive(ctx context.Context) error {
	for {
		m, err := s.worker.RecvActive(ctx, amEcho, nil, nil)
		if err != nil {
			return err
		}
		data := make([]byte, m.Length)
		if err := m.Read(ctx, data); err != nil {
			return err
		}
		if err := s.ep.SendActive(ctx, amEchoed, m.Header, data); err != nil {
			return err
		}
	}
}
