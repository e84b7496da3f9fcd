//go:build mlx5oracle

package oracle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// BenchmarkPostAndPoll lets its contestants take turns on one QP and CQ. An
// iteration is one turn of each, and the figures are medians for one request.
func BenchmarkPostAndPoll(b *testing.B) {
	for _, c := range []struct {
		name           string
		op             verbs.Opcode
		flags          verbs.SendFlags
		length, blocks int
	}{
		{"Write", verbs.OpWrite, 0, 4096, 1},
		{"Read", verbs.OpRead, 0, 4096, 1},
		{"InlineWrite8", verbs.OpWrite, verbs.Inline, 8, 1},
		{"InlineSend100", verbs.OpSend, verbs.Inline, 100, 2},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := newSide(b, setup{kind: verbs.RC, cqeSize: 64, sends: 127}, true)
			request := verbs.SendRequest{ID: 1, Op: c.op, Flags: c.flags | verbs.Signaled, RemoteAddress: 0x1000, RemoteKey: 2}
			request.Local[0] = verbs.Segment{Data: s.buffers[:c.length], Address: addressOf(s.buffers), Key: 1}
			inC, byCgo := loops(&request)
			// Each driver counts its own requests, so the CQ is written anew for each turn.
			var ours, library int
			contestants := []struct {
				name  string
				done  *int
				run   func(n int) bool
				turns []time.Duration
			}{
				{name: "ours", done: &ours, run: goLoop(s.qp, s.cq, request)},
				{name: "C", done: &library, run: inC},
				{name: "cgo", done: &library, run: byCgo},
				{name: "verbs", done: &library, run: goLoop(s.libraryQP, s.libraryCQ, request)},
			}
			n := s.cqRing.Count
			for round := 0; b.Loop(); round++ {
				for i := range contestants {
					who := &contestants[(round+i)%len(contestants)]
					for range n {
						done := completion{opcode: sent, qp: s.qp.Number(), userIndex: s.userIndex, counter: uint16(*who.done * c.blocks), length: 4096}
						done.request = map[verbs.Opcode]uint8{verbs.OpWrite: 0x08, verbs.OpSend: 0x0a, verbs.OpRead: 0x10}[c.op]
						done.write(s.cqRing.Ring, *who.done, nil)
						*who.done++
					}
					start := time.Now()
					ok := who.run(n)
					who.turns = append(who.turns, time.Since(start))
					require.True(b, ok, who.name)
				}
			}
			b.ReportMetric(0, "ns/op")
			for _, who := range contestants {
				slices.Sort(who.turns)
				b.ReportMetric(float64(who.turns[len(who.turns)/2])/float64(n), who.name+"-ns")
			}
		})
	}
}

func goLoop(qp verbs.QP, cq verbs.CQ, request verbs.SendRequest) func(n int) bool {
	requests, done := []verbs.SendRequest{request}, make([]verbs.Completion, 1)
	return func(n int) bool {
		for range n {
			if _, err := qp.PostSend(requests); err != nil {
				return false
			}
			if got, _ := cq.Poll(done); got != 1 || done[0].Status != verbs.Success {
				return false
			}
		}
		return true
	}
}
