package tcp

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// goSolo has a's socket leave n's epoll set.
func (n *node) goSolo(a *inbox, peer *node, b *inbox) {
	n.until("the socket to leave the epoll set", func() bool {
		want := b.count + 1
		require.NoError(n.tb, a.ep.Send(1, nil, nil, 0))
		peer.until("the message", func() bool { return b.count == want })
		n.Progress()
		return n.reactor.solo
	})
}

func TestASoloSocketIsHeardWhateverFollows(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	otherX, otherY := a.connect(b)
	for name, follow := range map[string]func(){
		"nothing":        func() {},
		"another sends":  func() { a.send(otherX, "hello") },
		"another reads":  func() { b.send(otherY, "hello"); a.until("it", func() bool { return !a.reactor.solo }) },
		"rest":           func() { a.until("rest", func() bool { return a.reactor.active == 0 }) },
		"pause and back": func() { x.ep.(uct.Pauser).Pause(true); x.ep.(uct.Pauser).Pause(false) },
	} {
		a.goSolo(x, b, y)
		follow()
		require.Equal(t, name == "nothing", a.reactor.solo, name)
		want := x.count + 1
		b.send(y, name)
		a.until(name, func() bool { return x.count == want })
	}

	a.goSolo(x, b, y)
	a.until("Arm", a.Arm)
	b.send(y, "wake up")
	require.Eventually(t, func() bool { return !a.reactor.armed.Load() }, patience, time.Millisecond)

	a.goSolo(x, b, y)
	require.NoError(t, y.ep.Close())
	a.until("the failure", func() bool { return x.err != nil })
	require.False(t, a.reactor.solo)
}

// The request's many reads must not leave the socket out of the epoll set when
// another endpoint takes it over.
func TestASocketWhoseRequestTrickledInIsHeard(t *testing.T) {
	n, x := newNode(t), new(inbox)
	ep, err := n.NewEndpoint(x)
	require.NoError(t, err)
	e, c := ep.(*endpoint), n.dialRaw()
	for _, b := range (request{paired: true, number: e.key, from: n.at}).append(appendHeader(unhex(cMagic), idKeepalive, 0)) {
		_, err := c.Write([]byte{b})
		require.NoError(t, err)
		for range 4 {
			n.Progress()
		}
	}
	n.until("the connection", func() bool { return e.state == open })
	n.until("rest", func() bool { return n.reactor.active == 0 })
	c.say("01 02000000 6869")
	n.until("the message", func() bool { return x.count == 1 })
}

func TestASocketThatEpollRefusesFails(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	a.goSolo(x, b, y)
	r := a.reactor
	epoll := r.epoll
	r.epoll = -1
	r.endSolo()
	r.epoll = epoll
	r.signal(signalTick)
	a.Progress()
	require.ErrorIs(t, x.err, ucs.ErrUnreachable)
}

func TestABurstComesInTurnsAndBeforeTheEnd(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	y.messages = nil
	var want []string
	for i := range 100 * frameBurst {
		want = append(want, "\x01"+strconv.Itoa(i))
		require.NoError(t, x.ep.Send(1, nil, []byte(want[i][1:]), uct.More))
	}
	require.NoError(t, x.ep.Close())
	seen := 0
	b.until("the end", func() bool {
		require.LessOrEqual(t, len(y.messages)-seen, 4*frameBurst)
		if seen = len(y.messages); seen > 0 && y.err == nil {
			require.False(t, b.Arm())
		}
		return y.err != nil
	})
	require.Equal(t, want, y.messages)
}
