//go:build released

package released_test

import (
	"context"
	"io"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	greetingID = iota
	activeID
	noticeID
)

const (
	dataTag = iota
	markerTag
	lastTag
)

const (
	readWrite = ucp.RemoteRead | ucp.RemoteWrite
	window    = "1M" // of unmatched messages: 4096 of them, or that many bytes
	large     = 300<<10 + 1
)

// sizes go from an inline message to one that is always a rendezvous.
var sizes = []int{0, 8, 1000, 9000, 70_000, large}

// buffers returns one of each kind. The kinds at both ends choose a rendezvous's protocol.
func (s *side) buffers() [][]byte {
	return [][]byte{make([]byte, large), s.Alloc(large, readWrite).Bytes(), s.Register(make([]byte, large), readWrite).Bytes()}
}

func (s *side) receiveTag(tag uint64, buf []byte, size, seed int) {
	s.t.Helper()
	info, err := s.Worker.RecvTag(s.ctx, tag, ucp.ExactMask, buf)
	s.NoError(err, "%d bytes with seed %d", size, seed)
	s.verify(buf[:info.Length], size, seed)
}

func (s *side) checkMessages(transport string) {
	buffers, seed := s.buffers(), 0
	for _, source := range buffers {
		for _, target := range buffers {
			for _, size := range sizes {
				seed += 4
				s.bothWays(func() { s.sendEach(source[:size], seed) }, func() { s.receiveEach(target, size, seed) })
			}
		}
	}
	plan, err := s.ep.ExplainSend(make([]byte, 8))
	s.NoError(err)
	s.uses(transport, plan)
	stats := s.ep.Stats()
	s.Positive(stats.Eager.Bytes)
	s.Positive(stats.Rendezvous.Bytes)
}

func (s *side) sendEach(buf []byte, seed int) {
	s.NoError(s.ep.SendTag(s.ctx, dataTag, fill(buf, seed)))
	s.NoError(s.ep.SendTagSync(s.ctx, dataTag, fill(buf, seed+1)))
	s.NoError(s.ep.SendActive(s.ctx, activeID, pattern(40, seed+2), fill(buf, seed+3)))
}

func (s *side) receiveEach(buf []byte, size, seed int) {
	s.receiveTag(dataTag, buf, size, seed)
	s.receiveTag(dataTag, buf, size, seed+1)
	message, err := s.Worker.RecvActive(s.ctx, activeID, nil, buf)
	s.NoError(err)
	s.verify(message.Header, 40, seed+2)
	s.verify(buf[:message.Length], size, seed+3)
}

// checkIdleRings sends a trickle for long enough that today's side frees pages of both rings
// between the messages, which the release knows nothing of.
func (s *side) checkIdleRings() {
	const size = 3000
	buf := make([]byte, size)
	for seed := range 25 {
		time.Sleep(100 * time.Millisecond)
		s.bothWays(func() { s.NoError(s.ep.SendTag(s.ctx, dataTag, fill(buf, seed))) }, func() { s.receiveTag(dataTag, buf, size, seed) })
	}
}

// checkBackPressure starts more sends than the window holds, by count and then by
// bytes, before the first receive. So credits must come back.
func (s *side) checkBackPressure() {
	for _, c := range []struct{ count, size int }{{5000, 16}, {300, 5000}} {
		s.bothWays(func() {
			requests := make([]ucp.Request, c.count)
			for i := range requests {
				var err error
				requests[i], err = s.ep.StartSendTag(dataTag, pattern(c.size, i))
				s.NoError(err)
			}
			s.barrier()
			for _, r := range requests {
				s.NoError(r.Wait(s.ctx))
			}
		}, func() {
			s.barrier()
			buf := make([]byte, c.size)
			for i := range c.count {
				s.receiveTag(dataTag, buf, c.size, i)
			}
		})
	}
}

// checkGivenUpSends reuses the buffer of a rendezvous that was given up, before or after
// its match. The receiver reads only once it has heard of that: in the release, a read
// that races with the sender can get the later bytes.
func (s *side) checkGivenUpSends() {
	buffers := s.buffers()
	for seed, buf := range buffers {
		s.bothWays(func() { s.giveUp(buf, seed) }, func() { s.loseUnmatched(buf, seed) })
		s.bothWays(func() { s.giveUp(buf, seed) }, func() { s.loseMatched(buf, seed) })
	}
}

// giveUp ends with a marker, and then with a send that must work.
func (s *side) giveUp(buf []byte, seed int) {
	request, err := s.ep.StartSendTag(dataTag, fill(buf, seed))
	s.NoError(err)
	s.barrier()
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	s.ErrorIs(request.Wait(ended), context.Canceled)
	clear(buf)
	s.NoError(s.ep.SendTag(s.ctx, markerTag, nil))
	s.NoError(s.ep.SendTag(s.ctx, dataTag, fill(buf[:large-1], seed)))
}

func (s *side) loseUnmatched(buf []byte, seed int) {
	for arrived := false; !arrived; time.Sleep(time.Millisecond) {
		var err error
		_, arrived, err = s.Worker.ProbeTag(dataTag, ucp.ExactMask)
		s.NoError(err)
		s.NoError(s.ctx.Err())
	}
	s.barrier()
	s.receiveTag(markerTag, nil, 0, 0)
	s.receiveTag(dataTag, buf, large-1, seed)
}

func (s *side) loseMatched(buf []byte, seed int) {
	message, err := s.Worker.ClaimTag(s.ctx, dataTag, ucp.ExactMask)
	s.NoError(err)
	s.barrier()
	s.receiveTag(markerTag, nil, 0, 0)
	s.Error(message.Read(s.ctx, buf), "its bytes are gone")
	s.receiveTag(dataTag, buf, large-1, seed)
}

// checkStream writes more than a receiver holds, and then ends that direction.
func (s *side) checkStream() {
	const size = 1<<20 + large
	stream := s.ep.Stream()
	s.NoError(stream.SetDeadline(time.Now().Add(patience)))
	s.bothWays(func() {
		data := pattern(size, 0)
		for _, part := range [][]byte{data[:1], data[1:5000], data[5000:]} {
			_, err := stream.Write(part)
			s.NoError(err)
		}
		s.NoError(stream.(interface{ CloseWrite() error }).CloseWrite())
	}, func() {
		got, err := io.ReadAll(stream)
		s.NoError(err)
		s.verify(got, size, 0)
	})
}
