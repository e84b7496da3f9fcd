//go:build mlx5oracle

package oracle

import (
	"flag"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/direct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var seed = flag.String("seed", "1", "picks the random requests")

var plainRC = setup{kind: verbs.RC, cqeSize: 64}

func TestLayoutsAreKnown(t *testing.T) {
	queues, err := direct.New(open(t))
	require.NoError(t, err)
	require.NoError(t, direct.Probe(queues))
}

func TestRandomWork(t *testing.T) {
	for _, c := range []setup{
		plainRC,
		{kind: verbs.RC, cqeSize: 128, noBlueFlame: true},
		{kind: verbs.RC, cqeSize: 64, shared: true},
		{kind: verbs.RC, cqeSize: 128, shared: true},
		{kind: verbs.UD, cqeSize: 64},
		{kind: verbs.UD, cqeSize: 128, shared: true, noBlueFlame: true},
	} {
		t.Run(c.String(), func(t *testing.T) {
			w := newTwins(t, c)
			for min(w.blocks, w.posts) < 70000 { // past the 16-bit counters
				w.step()
			}
			for _, event := range mustSee(c) {
				require.Positive(t, w.seen[event], "never tried: %s", event)
			}
		})
	}
}

func mustSee(c setup) []string {
	events := []string{"full", "wrapped entry", "opcode 0xa", fmt.Sprintf("scatter %d/32", received), fmt.Sprintf("scatter %d/%d", received, c.cqeSize/2)}
	for syndrome := range 256 {
		events = append(events, fmt.Sprintf("syndrome %d/%#x", sendFailed, syndrome), fmt.Sprintf("syndrome %d/%#x", receiveFailed, syndrome))
	}
	if c.kind == verbs.UD {
		return append(events, "GRH 0", "GRH 1", "GRH 2")
	}
	return append(events, "opcode 0x8", "opcode 0x10", "opcode 0x11", "opcode 0x12",
		fmt.Sprintf("scatter %d/32", sent), fmt.Sprintf("scatter %d/%d", sent, c.cqeSize/2))
}

// The adapter ignores an arming that does not count the events so far, modulo 4.
func TestEventsAndArming(t *testing.T) {
	const events = 6
	var armings [2][]string
	for i, ours := range []bool{false, true} {
		t.Run(fmt.Sprint("ours=", ours), func(t *testing.T) {
			s := newSide(t, plainRC, ours)
			for range events {
				require.NoError(t, s.cq.Arm())
				armings[i] = append(armings[i], fmt.Sprintf("%x %x", s.cqRing.Record, s.cqRing.UAR.Memory[:64]))
				raiseEvent()
				select {
				case <-s.notified:
				case <-time.After(10 * time.Second):
					t.Fatal("no notification")
				}
			}
		})
	}
	require.Equal(t, armings[0], armings[1])
	require.NotEqual(t, armings[0][0], armings[0][1])
}

// The consumer index has 24 bits. One send completes over and over to get there.
func TestConsumerIndexWraps(t *testing.T) {
	w := newTwins(t, setup{kind: verbs.RC, cqeSize: 64, sends: 512})
	w.postSends(1)
	done, into := completion{opcode: sent, qp: w.ours.qp.Number(), userIndex: w.theirs.userIndex}, make([]verbs.Completion, w.ours.cqRing.Count)
	for lap := range 1<<24/len(into) + 2 {
		for _, s := range w.sides() {
			for i := range into {
				if lap == 0 {
					done.write(s.cqRing.Ring, i, nil)
				} else {
					s.cqRing.Memory[64*i+63] ^= 1
				}
			}
			n, err := s.cq.Poll(into)
			require.NoError(t, err)
			require.Equal(t, len(into), n)
		}
		w.arm()
	}
}

// verdict stands in for a test that is meant to fail.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Errorf(format string, args ...any) { v.text += fmt.Sprintf(format, args...) }
func (v *verdict) FailNow()                          { runtime.Goexit() }

// buggyQP encodes something other than what it is given.
type buggyQP struct {
	verbs.QP
	bug func(*verbs.SendRequest)
}

func (q buggyQP) PostSend(requests []verbs.SendRequest) (int, error) {
	for i := range requests {
		q.bug(&requests[i])
	}
	return q.QP.PostSend(requests)
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for name, bug := range map[string]func(*verbs.SendRequest){
		"swapped operands": func(r *verbs.SendRequest) {
			if r.Op == verbs.OpCompareSwap {
				r.Operand, r.Compare = r.Compare, r.Operand
			}
		},
		"lost fence":  func(r *verbs.SendRequest) { r.Flags &^= verbs.Fence },
		"short iova":  func(r *verbs.SendRequest) { r.Local[1].Address &= 1<<63 - 1 },
		"24-bit rkey": func(r *verbs.SendRequest) { r.RemoteKey &= 1<<24 - 1 },
	} {
		t.Run(name, func(t *testing.T) {
			w, v, done := newTwins(t, plainRC), &verdict{TB: t}, make(chan struct{})
			w.t, w.ours.qp = v, buggyQP{w.ours.qp, bug}
			go func() {
				defer close(done)
				for range 1000 {
					w.step()
				}
			}()
			<-done
			require.Contains(t, v.text, "the send queue differs")
		})
	}
}
