package rc_test

import (
	"bytes"
	"testing"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// FuzzFraming sends the comma-separated frames as they are, with whatever credit
// bits they have. An empty one ends that connection, and no other.
func FuzzFraming(f *testing.F) {
	for _, seed := range []string{"\x01a,\x21b,\x41c,\x81d", "\xe0,\xffx,\x1f", "\x41,\x41,\x61,\xc1", "\x01a,,\x01b", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := newRig(t)
		a, b := r.connect()
		other, peer := r.connect()
		var want []string
		for frame := range bytes.SplitSeq(stream[:min(len(stream), 32)], []byte(",")) {
			r.a.rewrite = func(w *verbs.SendRequest) {
				copy(w.Local[0].Data, frame)
				w.Local[0].Data = w.Local[0].Data[:len(frame)]
			}
			r.True(a.sent(frame, 0))
			r.a.rewrite = nil
			if len(frame) == 0 {
				r.until("the failure", b.failed)
				break
			}
			if frame[0] < 0xe0 { // not a pure grant
				want = append(want, string(frame[1:]))
			}
			r.until("the message", func() bool { return len(b.inbox) >= len(want) })
		}
		other.reaches(peer)
		r.Equal(want, b.inbox)
	})
}
