package tcp

import (
	"bytes"
	"crypto/rand"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// badFrom maps size bytes, which have only the given protection from offset on.
func badFrom(t *testing.T, size, offset, protection int) []byte {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(b)) })
	require.NoError(t, unix.Mprotect(b[offset&^(os.Getpagesize()-1):], protection))
	return b
}

func TestABadPlaceCostsOnlyItsMessage(t *testing.T) {
	n := newNode(t)
	p := new(placer)
	n.wrap = func(b *inbox) uct.Handler { p.inbox = b; return p }
	r, b := n.acceptRaw()
	frame := append(appendHeader(nil, 12, maxMessage), make([]byte, maxMessage)...)
	rand.Read(frame[frameHeader:])
	deliver := func(target []byte) {
		p.target, p.placed, p.cut, b.messages = target, 0, 0, nil
		r.write(frame[:100])
		n.until("the start", func() bool { return b.ep.(*endpoint).in.missing > 0 })
		r.write(append(frame[100:], unhex("02 01000000 41")...))
		n.until("the next message", func() bool { return len(b.messages) > 0 || b.err != nil })
		require.Equal(t, []string{"\x02A"}, b.messages)
		require.False(t, p.lent)
	}
	// We copy the first bytes, and the kernel the rest.
	for _, offset := range []int{0, maxMessage / 2, maxMessage - 5} {
		deliver(badFrom(t, maxMessage-4, offset, unix.PROT_READ))
		require.Equal(t, []int{0, 1}, []int{p.placed, p.cut}, offset)
	}
	deliver(make([]byte, maxMessage-4))
	require.Equal(t, []int{1, 0}, []int{p.placed, p.cut})
	require.True(t, bytes.Equal(frame[frameHeader+4:], p.target))
}

func TestABadPayloadCostsOnlyItsSend(t *testing.T) {
	a, b := newNode(t), newNode(t)
	x, y := a.connect(b)
	e := x.ep.(*endpoint)
	for _, offset := range []int{0, maxMessage - 1} {
		payload := badFrom(t, maxMessage, offset, unix.PROT_NONE)
		require.ErrorIs(t, e.Send(1, nil, payload, 0), ucs.ErrAccess)
		_, err := e.SendSplit(1, make([]byte, 8), 0, payload)
		require.ErrorIs(t, err, ucs.ErrAccess)
		a.exchange(x, b, y)
	}
}

// The fault is the kernel's if it comes early, and else ours as we keep the rest.
func TestAPayloadThatGoesBadInAWriteEndsTheConnection(t *testing.T) {
	const size = 2 * maxMessage
	for _, offset := range []int{0, size - 1} {
		a, b := newNode(t), newNode(t)
		x, y := a.connect(b)
		e, payload := x.ep.(*endpoint), badFrom(t, size, offset, unix.PROT_NONE)[size-maxMessage:]
		require.NoError(t, unix.SetsockoptInt(e.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))
		y.messages = nil
		e.out.data = appendHeader(e.pending(), 1, len(payload))
		require.ErrorIs(t, e.guard(func() { e.write(payload) }), ucs.ErrAccess)
		a.until("both to fail", func() bool { return x.err != nil && y.err != nil }, b)
		require.ErrorIs(t, x.err, ucs.ErrAccess)
		require.Empty(t, y.messages)
	}
}
