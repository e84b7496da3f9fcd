package tcp

import (
	"bytes"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

var badFrames = map[string]string{
	"oversized":     "02 01000100",
	"huge":          "02 ffffffff",
	"unknown":       "24 00000000",
	"put with data": "21 14000000 0010000000000000 0800000000000000 01000000",
	"short put":     "21 01000000 00",
	"short ack":     "22 00000000",
	"short event":   "20 01000000 01",
	"second open":   cOpening[len(cMagic):],
}

func TestBadFramesDropThatPeerOnly(t *testing.T) {
	a, n := newNode(t), newNode(t)
	x, y := a.connect(n)
	for name, frame := range badFrames {
		r, b := n.acceptRaw()
		r.say("02 01000000 41" + frame + "02 01000000 42")
		r.expectHangUp()
		require.ErrorIs(t, b.err, ucs.ErrPeerFailed, name)
		require.Equal(t, []string{"\x02A"}, b.messages, name)
	}
	for _, opening := range []string{"474554202f20485454502f312e31", cMagic + "02 00000000", cMagic + "23 00010000", cMagic + cAck} {
		r := n.dialRaw()
		r.say(opening)
		r.expectHangUp()
	}
	require.Len(t, n.accepted, 1+len(badFrames))
	a.exchange(x, n, y)
}

func TestMessagesComeBeforeAReset(t *testing.T) {
	n := newNode(t)
	r, b := n.acceptRaw()
	n.send(b, "unread")
	_, err := r.Write(unhex("02 01000000 41"))
	require.NoError(t, err)
	require.NoError(t, r.Close())
	require.Eventually(t, func() bool { return b.ep.Send(1, nil, nil, 0) != nil }, patience, time.Millisecond)
	n.until("the failure", func() bool { return b.err != nil })
	require.Equal(t, []string{"\x02A"}, b.messages)
	require.ErrorIs(t, b.ep.Send(1, nil, nil, 0), ucs.ErrPeerFailed)
}

// placer wants all but the first 4 bytes of a message in target.
type placer struct {
	*inbox
	target []byte
	placed int
	cut    int
	lent   bool
}

func (p *placer) Place(uint8, []byte, int) (int, []byte) {
	if p.lent {
		panic("the last buffer was not released")
	}
	p.lent = p.target != nil
	return 4, p.target
}

func (p *placer) Release() { p.lent = false }

func (p *placer) Placed(_ uint8, _ []byte, _ int, whole bool) {
	if whole {
		p.placed++
	} else {
		p.cut++
	}
}

func TestLargePayloadsGoIntoPlace(t *testing.T) {
	n := newNode(t)
	p := &placer{target: make([]byte, maxMessage-4)}
	n.wrap = func(b *inbox) uct.Handler { p.inbox = b; return p }
	r, b := n.acceptRaw()
	frame := append(appendHeader(nil, 12, maxMessage), make([]byte, maxMessage)...)
	body := frame[frameHeader:]
	for i, cut := range []int{1, frameHeader, placeHead - 1, placeHead, firstRead + 1, len(frame) - 1} {
		rand.Read(body)
		r.write(frame[:cut])
		n.run(2 * time.Millisecond)
		r.write(frame[cut : len(frame)-1])
		n.until("all but a byte", func() bool { return b.ep.(*endpoint).in.missing == 1 })
		r.write(frame[len(frame)-1:])
		n.until("Placed", func() bool { return p.placed > i })
		require.True(t, bytes.Equal(body[4:], p.target), cut)
		require.False(t, p.lent)
	}

	// The handler takes its buffer back halfway.
	r.write(frame[:100])
	n.until("the start", func() bool { return b.ep.(*endpoint).in.missing > 0 })
	target := p.target
	clear(target)
	p.target, p.placed = nil, 0
	r.write(append(frame[100:], unhex("02 01000000 41")...))
	n.until("the next message", func() bool { return b.count > 0 })
	require.Equal(t, []string{"\x02A"}, b.messages)
	require.Equal(t, []int{0, 1}, []int{p.placed, p.cut})
	require.Equal(t, make([]byte, len(target)), target)
}

func TestAPausedReaderIsNoFailure(t *testing.T) {
	const timeout = 400 * time.Millisecond
	r := loopbackResource(t, timeout)
	a, b := openNode(t, r, 0), openNode(t, r, 0)
	x, y := a.connect(b)
	y.count, y.discard = 0, true
	y.ep.(uct.Pauser).Pause(true)
	sent, payload := 0, make([]byte, maxMessage)
	for range 4 {
		for x.ep.Send(1, nil, payload, 0) == nil {
			sent++
		}
		a.run(timeout/2, b)
	}
	require.Zero(t, y.count)
	b.send(y, "still sending")
	a.until("the message", func() bool { return len(x.messages) == 2 })
	y.ep.(uct.Pauser).Pause(false)
	a.until("all messages", func() bool { return y.count == sent }, b)
	require.NoError(t, errors.Join(x.err, y.err))

	y.ep.(uct.Pauser).Pause(true)
	a.send(x, "last")
	require.NoError(t, x.ep.Close())
	b.until("the failure", func() bool { return y.err != nil })
	require.Equal(t, sent+1, y.count)
}

// FuzzStream checks that any bytes end cleanly, and that how they are cut makes no
// difference. A socket pair stands for the network.
func FuzzStream(f *testing.F) {
	for _, frame := range badFrames {
		f.Add(unhex(cOpening+"02 01000000 41"+frame), uint8(3))
	}
	f.Add(request{from: newNode(f).at}.append(appendGreeting(unhex(cMagic), 1)), uint8(0))
	n := newNode(f)
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		feed := func(step int) (messages []string) {
			fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|socketFlags, 0)
			require.NoError(t, err)
			defer closeFD(fds[1])
			e := n.newEndpoint(nil, awaitMagic)
			require.NoError(t, e.attach(fds[0]))
			n.accepted, n.reactor.watched = nil, nil
			for rest := stream; len(rest) > 0 && e.state != ended; e.read() {
				written, _ := send(fds[1], rest[:min(step, len(rest))], nil)
				rest = rest[max(written, 0):]
			}
			require.NoError(t, unix.Shutdown(fds[1], unix.SHUT_WR))
			for e.state != ended {
				require.NotZero(t, e.read())
			}
			require.Empty(t, n.endpoints)
			require.Empty(t, n.numbered)
			for _, b := range n.accepted {
				require.Error(t, b.err)
				messages = b.messages
			}
			return messages
		}
		stream = stream[:min(len(stream), 4096)] // so that our answers fit in the socket
		require.Equal(t, feed(len(stream)), feed(int(step)+1))
	})
}

func TestHaltDeliversWhatTheKernelHasAcknowledged(t *testing.T) {
	a, n := newNode(t), newNode(t)
	from, to := a.connect(n)
	to.messages = nil
	for range 100 {
		a.send(from, "last")
	}
	a.until("the kernel's acknowledgement", func() bool {
		meter := from.ep.(uct.Metered).Meter()
		return meter.Delivered == meter.Accepted
	})
	require.Empty(t, to.messages)
	to.ep.(*endpoint).Halt()
	require.Len(t, to.messages, 100)
	require.NoError(t, to.ep.Close())
}
