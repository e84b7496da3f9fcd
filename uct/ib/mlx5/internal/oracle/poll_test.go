//go:build mlx5oracle

package oracle

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// outcome makes one completion in 8 a failure, with any syndrome.
func (w *twins) outcome(good, bad uint8) completion {
	c := completion{opcode: good, qp: w.theirs.qp.Number(), userIndex: w.theirs.userIndex, lid: uint16(w.random.Uint32()), source: w.random.Uint32N(1 << 24)}
	if w.random.IntN(8) == 0 {
		const pageFault = 0x93 // which libmlx5 hides, and pinned memory never has
		c.opcode, c.syndrome, c.vendor = bad, uint8(w.random.Uint32()), uint8(w.random.Uint32N(pageFault))
		w.seen[fmt.Sprintf("syndrome %d/%#x", bad, c.syndrome)]++
	}
	return c
}

// scatter puts the payload into the entry, at times, if it fits there.
func (w *twins) scatter(c *completion) {
	if int(c.length) <= w.cqeSize/2 && w.random.IntN(4) > 0 {
		c.inline = w.bytes(int(c.length))
		w.seen[fmt.Sprintf("scatter %d/%d", c.opcode, max(32, (c.length+31)&^31))]++
	}
}

// finishSend completes one of the oldest sends, and with it those before.
func (w *twins) finishSend() [2]completion {
	i := w.random.IntN(min(len(w.sends), 4))
	s, c := w.sends[i], w.outcome(sent, sendFailed)
	w.sends = w.sends[i+1:]
	c.counter, c.request, c.length = s.block, s.opcode, w.random.Uint32()
	if room := s.reply[0].length + s.reply[1].length; c.opcode == sent && room > 0 {
		c.length = uint32(room)
		if w.scatter(&c); s.request.Op != verbs.OpRead {
			c.length = w.random.Uint32() // an atomic's says nothing
		}
	}
	both := [2]completion{c, c}
	if c.inline != nil && s.request.Op != verbs.OpRead {
		// An atomic's result is big-endian in an entry. We turn it to host order as UCX
		// does, while libmlx5 copies it as it is, so its side gets it turned already.
		c.inline = slices.Clone(c.inline)
		slices.Reverse(c.inline)
		both[0] = c
	}
	if c.inline != nil && w.cqeSize == 128 {
		// Before rdma-core's commit 45184d2c8, libmlx5 copies these replies from the
		// wrong offset. So its side gets the payload as if the adapter had written it.
		both[0].inline = nil
		w.late = func() {
			n := copy(w.on(w.theirs, s.reply[0]).Data, c.inline)
			copy(w.on(w.theirs, s.reply[1]).Data, c.inline[n:])
		}
	}
	return both
}

func (w *twins) finishReceive() [2]completion {
	i, c := 0, w.outcome(received, receiveFailed)
	if w.shared {
		i = w.random.IntN(len(w.receives))
	}
	r := w.receives[i]
	w.receives = slices.Delete(w.receives, i, i+1)
	if c.length = uint32(min(w.length(r.length), r.length)); c.opcode == received {
		w.scatter(&c)
		if w.kind == verbs.UD {
			c.grh = uint8(w.random.IntN(4))
			w.seen[fmt.Sprint("GRH ", c.grh)]++
		}
	}
	both := [2]completion{c, c}
	both[0].counter, both[1].counter = r.entry[0], r.entry[1]
	return both
}

// complete finishes up to so many requests, and has both sides poll in batches until they find no more.
func (w *twins) complete(count int) {
	var opcodes []uint8
	for ; count > 0 && w.late == nil && len(w.sends)+len(w.receives) > 0; count-- {
		finish := w.finishReceive
		if w.random.IntN(len(w.sends)+len(w.receives)) < len(w.sends) {
			finish = w.finishSend
		}
		both, noise := finish(), w.bytes(w.cqeSize)
		for i, s := range w.sides() {
			both[i].write(s.cqRing.Ring, w.completions, noise)
		}
		opcodes = append(opcodes, both[0].opcode)
		w.completions++
	}
	for more := true; more; {
		size := 1 + w.random.IntN(4)
		more = len(opcodes) > 0
		want := opcodes[:min(size, len(opcodes))]
		if theirs, ours := w.poll(w.theirs, size, want), w.poll(w.ours, size, want); !slices.Equal(theirs, ours) {
			require.Equal(w.t, theirs, ours, "a completion differs from libmlx5's")
		}
		if opcodes = opcodes[len(want):]; len(opcodes) == 0 && w.late != nil {
			w.late()
			w.late = nil
		}
		w.same("the CQ's doorbell record", func(s *side) []byte { return s.cqRing.Record })
		w.same("the data from a completion", func(s *side) []byte { return s.buffers })
	}
}

// poll returns the completions of entries with these opcodes, less the fields that are not valid.
func (w *twins) poll(s *side, size int, opcodes []uint8) []verbs.Completion {
	got := make([]verbs.Completion, size)
	n, err := s.cq.Poll(got)
	if err != nil || n != len(opcodes) {
		require.Failf(w.t, "wrong poll", "%d completions of %d, ours=%t: %v", n, len(opcodes), s == w.ours, err)
	}
	for i, c := range got[:n] {
		switch {
		case opcodes[i] == sendFailed || opcodes[i] == receiveFailed:
			got[i] = verbs.Completion{ID: c.ID, QP: c.QP, Status: c.Status, Vendor: c.Vendor}
		case opcodes[i] == sent || c.Status != verbs.Success:
			got[i] = verbs.Completion{ID: c.ID, QP: c.QP, Status: c.Status}
		default:
			got[i].Vendor = 0
		}
	}
	return got[:n]
}

func (w *twins) arm() {
	for _, s := range w.sides() {
		clear(s.cqRing.UAR.Memory[:64])
		require.NoError(w.t, s.cq.Arm())
	}
	w.same("the CQ's doorbell record", func(s *side) []byte { return s.cqRing.Record })
	w.same("the arming doorbell", func(s *side) []byte { return s.cqRing.UAR.Memory[:64] })
}

// step does something at random.
func (w *twins) step() {
	count := max(1, w.random.IntN(12)-3)
	switch n := w.random.IntN(32); {
	case n == 0:
		w.arm()
	case n < 12:
		w.postSends(count)
	case n < 20:
		w.postReceives(count)
	default:
		w.complete(count)
	}
}
