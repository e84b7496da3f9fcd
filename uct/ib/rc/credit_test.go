package rc_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// headers returns the first bytes of the messages recorded since the last call.
func (s *side) headers() (all []byte) {
	for _, r := range s.requests {
		if r.Op == verbs.OpSend {
			all = append(all, r.Local[0].Data[0])
		}
	}
	s.requests = nil
	return all
}

func TestCreditsOnTheWire(t *testing.T) {
	r := newRig(t, "UCX_RC_FC_WND_SIZE=8")
	a, b := r.connect()
	r.a.record, r.b.record = true, true

	r.NoError(a.Send(21, []byte("head"), []byte("body"), 0))
	r.Equal([]byte("\x15headbody"), r.a.requests[0].Local[0].Data)
	r.Equal(verbs.Inline|verbs.Solicited, r.a.requests[0].Flags)
	for a.sent(nil, 0) {
		r.Less(len(r.a.requests), 100)
	}
	r.Equal([]byte{0x15, 0x01, 0x01, 0x01, 0x21, 0x01, 0x41, 0x01}, r.a.headers())

	r.until("the messages", func() bool { return len(b.inbox) == 8 }, r.b)
	r.Len(r.b.requests, 1)
	r.Equal([]byte{0xe0}, r.b.requests[0].Local[0].Data)
	r.True(b.sent(nil, 0))
	r.True(b.sent(nil, 0))
	r.Equal([]byte{0xe0, 0x81, 0x01}, r.b.headers(), "the soft request is answered once")

	r.until("the answers", func() bool { return len(a.inbox) >= 2 }, r.a)
	r.Len(a.inbox, 2, "a pure grant is no message")
	for a.sent(nil, 0) {
		r.Less(len(r.a.requests), 100)
	}
	r.Len(r.a.headers(), 8, "grants refill the window, and do not add up")
}

func TestGrantsWithoutFlowControl(t *testing.T) {
	r := newRig(t)
	off := r.open(r.b.host, "UCX_RC_VERBS_FC_ENABLE=n")
	a, b := r.a.connect(off)
	off.record = true
	for range 200 {
		a.reaches(b)
	}
	r.Contains(off.headers(), byte(0xe0))
	for range 200 {
		b.reaches(a)
	}
	for _, first := range off.headers() {
		r.Zero(first&0x60, "a request for credit")
	}
}

// A peer with UCX's plain address gets UCX's window, and no read in a flush.
func TestPlainAddress(t *testing.T) {
	r := newRig(t)
	a, b := r.a.newEnd(), r.b.newEnd()
	r.NoError(a.Connect(r.b.Address(), append([]byte{0}, b.Address()[1:4]...)))
	r.NoError(b.Connect(r.a.Address(), a.Address()))
	r.Equal(8255, a.MaxMessage())
	r.a.record = true
	r.NoError(a.put(a.to(r.b.register(8, readWrite), []byte{1})))
	r.NoError(a.do(a.Flush))
	r.Len(r.a.requests, 1)
	for range 257 {
		a.reaches(b)
	}
	headers := r.a.headers()
	r.NotContains(headers[:256], byte(0x21))
	r.Equal(byte(0x21), headers[256])
}

func TestMessagesDoNotHoldUpRMA(t *testing.T) {
	r := newRig(t)
	a, _ := r.connect()
	target := r.b.register(4, readWrite)
	for a.sent(nil, 0) {
		r.NoError(a.do(a.Flush))
	}
	r.NoError(a.put(a.to(target, []byte("past"))))
	r.NoError(a.do(a.Flush))
	r.Equal("past", string(target.Data))
}
