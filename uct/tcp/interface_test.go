package tcp

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/waitset"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func TestInterfacesOfAWorkerShareAReactor(t *testing.T) {
	r := loopbackResource(t, patience)
	first, second, other := openNode(t, r, 1), openNode(t, r, 1), openNode(t, r, 2)
	require.Same(t, first.reactor, second.reactor)
	require.NotSame(t, first.reactor, other.reactor)
	x := other.dialWith(other.Dial, second.Address())
	first.until("Accept", func() bool { return len(second.accepted) == 1 }, other)
	require.NoError(t, first.Close())
	other.exchange(x, second, second.accepted[0])
}

func TestPortRange(t *testing.T) {
	taken := newNode(t)
	r := loopbackResource(t, patience, fmt.Sprint("UCX_TCP_PORT_RANGE=", taken.at.Port()))
	_, err := r.Open(uct.Params{})
	require.ErrorIs(t, err, ucs.ErrLimit)
}

func TestSilentConnectionsTimeOut(t *testing.T) {
	n := openNode(t, loopbackResource(t, 100*time.Millisecond), 0)
	for _, start := range []string{"", cMagic + "20"} {
		r := n.dialRaw()
		r.say(start)
		r.expectHangUp()
	}
	require.Empty(t, n.endpoints)
}

func TestSilentConnectionsDoNotLockOthersOut(t *testing.T) {
	n := newNode(t)
	oldest := n.dialRaw()
	for i := range maxStrangers {
		n.until("accept", func() bool { return len(n.strangers) > i })
		n.dialRaw()
	}
	oldest.expectHangUp()
	newNode(t).connect(n)
	require.LessOrEqual(t, len(n.strangers), maxStrangers)
}

func TestAcceptWaitsForDescriptors(t *testing.T) {
	a, b := newNode(t), openNode(t, loopbackResource(t, 2*time.Second), 0)
	x := a.dialWith(a.Dial, b.Address())
	a.until("the request to leave", func() bool { return x.ep.(*endpoint).out.written > 0 })
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	restore := func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }
	defer restore()
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))

	b.until("rest", func() bool { return b.starved && b.Progress() == 0 && b.Arm() })
	require.Empty(t, waitset.Ready(b.reactor.epoll, b.reactor.events[:]), "the listener would make us spin")
	_, err := a.Dial(b.Address(), x)
	require.ErrorIs(t, err, ucs.ErrLimit)

	restore()
	b.until("Accept", func() bool { return len(b.accepted) == 1 })
	a.exchange(x, b, b.accepted[0])
}
