//go:build mlx5oracle

package oracle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// send is a request, with what an adapter would learn from libmlx5's entry.
type send struct {
	request verbs.SendRequest
	reply   [2]place
	handle  int
	block   uint16
	opcode  uint8
}

func (s *send) replied() bool { return s.request.Op >= verbs.OpRead }

// receive is a posted buffer, with each side's entry.
type receive struct {
	place
	entry [2]uint16
}

// length is often 0, and often small.
func (w *twins) length(most int) int {
	return w.random.IntN([]int{0, 16, 64, most}[w.random.IntN(4)] + 1)
}

func (w *twins) randomSend() (s send) {
	r := w.random
	s.request = verbs.SendRequest{
		ID: r.Uint64(), Op: verbs.OpSend, Flags: verbs.SendFlags(r.IntN(8)),
		RemoteAddress: r.Uint64(), RemoteKey: r.Uint32(), Operand: r.Uint64(), Compare: r.Uint64(),
		DestQP: r.Uint32N(1 << 24), QKey: r.Uint32(),
	}
	if s.handle = r.IntN(len(paths)); w.kind == verbs.RC {
		s.request.Op = []verbs.Opcode{verbs.OpSend, verbs.OpWrite, verbs.OpRead, verbs.OpCompareSwap, verbs.OpFetchAdd}[r.IntN(5)]
	}
	switch {
	case s.request.Op == verbs.OpRead:
		s.reply = [2]place{w.place(w.length(1000)), w.place(w.length(1000))}
	case s.replied():
		s.reply[r.IntN(2)] = w.place(8)
	default:
		room, total := 70000, 0
		if r.IntN(2) == 0 {
			s.request.Flags |= verbs.Inline
			room = w.ours.qp.Limits().Inline
		}
		for i := range s.request.Local {
			n := min(w.length(room), room-total)
			s.request.Local[i], total = verbs.Segment{Data: w.payload[r.IntN(256):][:n], Address: r.Uint64(), Key: r.Uint32()}, total+n
		}
	}
	return s
}

// post makes a call on both sides, which must take as many requests, and refuse only for want of room.
func (w *twins) post(call func(*side) (int, error)) int {
	n, theirs := call(w.theirs)
	m, ours := call(w.ours)
	if n != m || theirs != nil || ours != nil {
		require.Equal(w.t, n, m, "requests taken; libmlx5: %v; ours: %v", theirs, ours)
		require.True(w.t, errors.Is(theirs, syscall.ENOMEM) && errors.Is(ours, syscall.ENOMEM), "libmlx5: %v; ours: %v", theirs, ours)
		w.seen["full"]++
	}
	return n
}

func (w *twins) postSends(count int) {
	batch := make([]send, count)
	for i := range batch {
		batch[i] = w.randomSend()
	}
	n := w.post(func(s *side) (int, error) {
		clear(s.qpRings.Doorbell.Memory)
		requests := make([]verbs.SendRequest, count)
		for i, b := range batch {
			requests[i] = b.request
			requests[i].AH = s.handles[b.handle]
			if b.replied() {
				requests[i].Local = [2]verbs.Segment{w.on(s, b.reply[0]), w.on(s, b.reply[1])}
			}
		}
		return s.qp.PostSend(requests)
	})
	for _, s := range batch[:n] {
		w.fetch(s)
	}
	w.same("the send queue", func(s *side) []byte { return s.qpRings.Send.Memory })
	w.same("the QP's doorbell record", func(s *side) []byte { return s.qpRings.Record })
	w.same("the doorbell register", func(s *side) []byte { return s.qpRings.Doorbell.Memory })
}

// fetch reads libmlx5's next entry.
func (w *twins) fetch(s send) {
	rings := &w.theirs.qpRings
	first := w.blocks % rings.Send.Count
	entry := rings.Send.Memory[64*first:]
	blocks := (int(entry[7]) + 3) / 4
	s.block, s.opcode = uint16(w.blocks), entry[3]
	w.sends, w.blocks = append(w.sends, s), w.blocks+blocks

	w.seen[fmt.Sprintf("opcode %#x", s.opcode)]++
	if first+blocks > rings.Send.Count {
		w.seen["wrapped entry"]++
	}
	if s.request.Op == verbs.OpFetchAdd { // libmlx5 leaves old bytes as the unused comparand, and we clear it
		clear(entry[40:48])
		for half := 0; half < 2*rings.BlueFlame; half += rings.BlueFlame {
			if copied := rings.Doorbell.Memory[half:]; [8]byte(copied) == [8]byte(entry) {
				clear(copied[40:48])
			}
		}
	}
}

func (w *twins) postReceives(count int) {
	places, ids := make([]place, count), make([]uint64, count)
	for i := range places {
		places[i], ids[i] = w.place(w.length(1000)), w.random.Uint64()
	}
	n := w.post(func(s *side) (int, error) {
		requests := make([]verbs.RecvRequest, count)
		for i, p := range places {
			requests[i] = verbs.RecvRequest{ID: ids[i], Local: w.on(s, p)}
		}
		return s.receiver.PostRecv(requests)
	})
	for _, p := range places[:n] {
		r := receive{p, [2]uint16{uint16(w.posts), uint16(w.posts)}}
		if w.shared { // follow each side's list, as which free entry comes next is its own choice
			r.entry = [2]uint16{uint16(w.theirs.nextSRQ), uint16(w.ours.nextSRQ)}
			w.same("an SRQ entry", func(s *side) []byte {
				entry := s.srqRing.Memory[s.nextSRQ*s.srqRing.Stride:][:s.srqRing.Stride]
				s.nextSRQ = int(binary.BigEndian.Uint16(entry[2:]))
				return append([]byte{entry[0], entry[1]}, entry[4:]...)
			})
		}
		w.receives = append(w.receives, r)
		w.posts++
	}
	w.same("the receive queue", func(s *side) []byte { return s.qpRings.Receive.Memory })
	w.same("the QP's doorbell record", func(s *side) []byte { return s.qpRings.Record })
	w.same("the SRQ's doorbell record", func(s *side) []byte { return s.srqRing.Record })
}
