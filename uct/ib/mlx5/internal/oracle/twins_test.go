//go:build mlx5oracle

package oracle

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/direct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// spy notes the newest objects whose rings were handed over.
type spy struct {
	mlx5dv.Direct
	libraryCQ verbs.CQ
	libraryQP verbs.QP
	cqRing    mlx5dv.CQRing
	qpRings   mlx5dv.QPRings
	srqRing   mlx5dv.SRQRing
}

func (s *spy) CQRing(cq verbs.CQ) (_ mlx5dv.CQRing, err error) {
	s.libraryCQ = cq
	s.cqRing, err = s.Direct.CQRing(cq)
	return s.cqRing, err
}

func (s *spy) QPRings(qp verbs.QP) (_ mlx5dv.QPRings, err error) {
	s.libraryQP = qp
	s.qpRings, err = s.Direct.QPRings(qp)
	return s.qpRings, err
}

func (s *spy) SRQRing(srq verbs.SRQ) (_ mlx5dv.SRQRing, err error) {
	s.srqRing, err = s.Direct.SRQRing(srq)
	return s.srqRing, err
}

// setup is a kind of QP and device.
type setup struct {
	kind        verbs.QPType
	shared      bool
	cqeSize     int
	noBlueFlame bool
	sends       int // 0 means few
}

func (s setup) String() string {
	return fmt.Sprintf("UD=%t,SRQ=%t,CQE=%d,BlueFlame=%t", s.kind == verbs.UD, s.shared, s.cqeSize, !s.noBlueFlame)
}

// side is a device with one QP, ready to send, which libmlx5 or package direct drives.
type side struct {
	spy
	cq       verbs.CQ
	qp       verbs.QP
	receiver verbs.Receiver
	handles  []verbs.AH
	notified chan struct{}
	buffers  []byte
	nextSRQ  int // the entry that an adapter would take next

	userIndex uint32 // by which libmlx5 finds the QP of a completion
}

var paths = []verbs.AHAttr{
	{Port: 1, LID: 0x1234, SL: 11},
	{Port: 1, LID: 7, SL: 2, Global: true, GID: verbs.GID{0xfe, 0x80, 15: 9}, GIDIndex: 3, TrafficClass: 0x6a, HopLimit: 64, FlowLabel: 0xabcde},
	{Port: 2, SL: 5, Global: true, GID: verbs.GID{10: 0xff, 0xff, 192, 0, 2, 2}, TrafficClass: 106, HopLimit: 255, FlowLabel: 0x12345},
}

func newSide(tb testing.TB, c setup, ours bool) *side {
	tb.Helper()
	tb.Setenv("MLX5_CQE_SIZE", strconv.Itoa(c.cqeSize))
	tb.Setenv("MLX5_DEBUG_FILE", os.DevNull) // or it prints each failed completion
	if c.noBlueFlame {
		softnic().no_write_combining = 1
		defer func() { softnic().no_write_combining = 0 }()
	}
	s := &side{spy: spy{Direct: open(tb)}, notified: make(chan struct{}, 1)}
	queues, err := s.OpenRings()
	if ours {
		queues, err = direct.New(&s.spy)
	}
	require.NoError(tb, err)

	const few = 12
	init := verbs.QPInit{Type: c.kind, InlineResponse: 64, QPLimits: verbs.QPLimits{Sends: max(c.sends, few), Receives: few, Inline: 280}}
	s.cq = keep(queues.CreateCQ(max(c.sends, 100), func() { s.notified <- struct{}{} }))(tb)
	init.SendCQ, init.RecvCQ = s.cq, s.cq
	if c.shared {
		init.SRQ = keep(queues.CreateSRQ(few))(tb)
	}
	s.qp = keep(queues.CreateQP(init))(tb)
	s.userIndex = uint32(softnic().qp_index)
	if s.receiver = s.qp; c.shared {
		s.receiver = init.SRQ
	}
	if !ours {
		s.look(tb, init.SRQ)
	}
	makeReady(tb, s.qp, c.kind)
	for _, path := range paths {
		s.handles = append(s.handles, keep(queues.CreateAH(path))(tb))
	}
	s.buffers, err = unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, unix.Munmap(s.buffers)) })
	require.Equal(tb, c.cqeSize, s.cqRing.Stride)
	require.Equal(tb, c.noBlueFlame, s.qpRings.BlueFlame == 0)
	return s
}

func makeReady(tb testing.TB, qp verbs.QP, kind verbs.QPType) {
	tb.Helper()
	masks := [3]verbs.QPMask{verbs.AttrQKey, 0, 0}
	if kind == verbs.RC {
		masks = [3]verbs.QPMask{
			verbs.AttrAccess,
			verbs.AttrPath | verbs.AttrPathMTU | verbs.AttrDestQP | verbs.AttrRecvPSN | verbs.AttrReadsIn | verbs.AttrRNRTimer,
			verbs.AttrTimeout | verbs.AttrRetries | verbs.AttrRNRRetries | verbs.AttrReadsOut,
		}
	}
	masks[0] |= verbs.AttrPort | verbs.AttrPKeyIndex
	masks[2] |= verbs.AttrSendPSN
	for i, state := range []verbs.QPState{verbs.StateInit, verbs.StateRTR, verbs.StateRTS} {
		require.NoError(tb, qp.Modify(&verbs.QPAttr{State: state, Port: 1, Path: paths[0], PathMTU: verbs.MTU4096}, verbs.AttrState|masks[i]))
	}
}

// look finds the rings of queues that libmlx5 goes on driving.
func (s *side) look(tb testing.TB, srq verbs.SRQ) {
	tb.Helper()
	_, err := s.CQRing(s.cq)
	require.NoError(tb, err)
	_, err = s.QPRings(s.qp)
	require.NoError(tb, err)
	if srq != nil {
		_, err = s.SRQRing(srq)
		require.NoError(tb, err)
	}
}

// twins are two like devices that get the same calls. Any difference is fatal.
type twins struct {
	setup
	t            testing.TB
	theirs, ours *side
	random       *rand.Rand
	noise        *rand.ChaCha8
	payload      []byte

	sends                      []send    // outstanding
	receives                   []receive // outstanding
	blocks, posts, completions int       // so far
	late                       func()    // follows the poll of the newest completion
	seen                       map[string]int
}

func newTwins(tb testing.TB, c setup) *twins {
	tb.Helper()
	w := &twins{setup: c, t: tb, theirs: newSide(tb, c, false), ours: newSide(tb, c, true), seen: map[string]int{}}
	var key [32]byte
	copy(key[:], *seed+c.String())
	w.noise = rand.NewChaCha8(key)
	w.random, w.payload = rand.New(w.noise), w.bytes(1<<17)
	// So that a field left unwritten shows.
	for _, ring := range []func(*side) []byte{
		func(s *side) []byte { return s.qpRings.Send.Memory },
		func(s *side) []byte { return s.qpRings.Receive.Memory },
	} {
		_, _ = w.noise.Read(ring(w.theirs))
		copy(ring(w.ours), ring(w.theirs))
	}
	return w
}

func (w *twins) sides() [2]*side { return [2]*side{w.theirs, w.ours} }

func (w *twins) bytes(n int) []byte {
	b := make([]byte, n)
	_, _ = w.noise.Read(b)
	return b
}

func (w *twins) same(what string, of func(*side) []byte) {
	if theirs, ours := of(w.theirs), of(w.ours); !bytes.Equal(theirs, ours) {
		require.Equal(w.t, hex.Dump(theirs), hex.Dump(ours), "%s differs from libmlx5's", what)
	}
}

// place is a buffer that a completion may fill.
type place struct {
	offset, length int
	key            uint32
}

func (w *twins) place(length int) place {
	return place{w.random.IntN(len(w.ours.buffers) - length), length, w.random.Uint32()}
}

// on gives each side its own memory at one iova, which for libmlx5 must be the address.
func (w *twins) on(s *side, p place) verbs.Segment {
	return verbs.Segment{Data: s.buffers[p.offset:][:p.length], Address: addressOf(w.theirs.buffers[p.offset:]), Key: p.key}
}
