package nixl_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/ucs"
)

// countingListener fails its first Accept as a process without descriptors would.
type countingListener struct {
	net.Listener
	failed   bool
	accepted atomic.Int32
}

func (l *countingListener) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, os.NewSyscallError("accept", syscall.EMFILE)
	}
	conn, err := l.Listener.Accept()
	l.accepted.Add(1)
	return conn, err
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() }) // Serve may have closed it
	return l
}

func (p *party) serve(l net.Listener) (address string) {
	served := make(chan error)
	go func() { served <- p.Serve(l) }()
	p.t.Cleanup(func() {
		_ = l.Close() // the test may have
		require.Error(p.t, <-served)
	})
	return l.Addr().String()
}

func frameHead(verb string, length uint64) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, 13+length), "NIXLCOMM:"+verb...)
}

func frame(verb string, body []byte) []byte {
	return append(frameHead(verb, uint64(len(body))), body...)
}

// rawConn is a caller of an agent's socket.
type rawConn struct {
	net.Conn
	of *party
}

func (p *party) dialSelf(address string, first ...[]byte) rawConn {
	conn, err := net.Dial("tcp", address)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, conn.Close()) })
	require.NoError(p.t, conn.SetDeadline(time.Now().Add(patience)))
	c := rawConn{conn, p}
	c.send(first...)
	return c
}

func (c rawConn) send(pieces ...[]byte) {
	for _, piece := range pieces {
		_, err := c.Write(piece)
		require.NoError(c.of.t, err)
	}
}

func (c rawConn) requireServed() {
	c.of.t.Helper()
	c.send(frame("SEND", nil))
	want := frame("LOAD", c.of.Metadata())
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	require.NoError(c.of.t, err)
	require.Equal(c.of.t, want, got)
}

func (c rawConn) requireDropped() {
	c.of.t.Helper()
	_, err := c.Read(make([]byte, 1))
	require.True(c.of.t, errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET), "%v", err)
}

func TestFetchExchangeAndInvalidate(t *testing.T) {
	a, b := newPair(t)
	listener := &countingListener{Listener: listen(t)}
	address := b.serve(listener)
	name, err := a.Fetch(a.ctx, address)
	require.NoError(t, err)
	require.Equal(t, "b", name)
	require.Empty(t, b.Peers())

	m := b.alloc(8)
	_, err = a.Exchange(a.ctx, address)
	require.NoError(t, err)
	require.Equal(t, []nixl.Desc{m.Desc()}, a.descsOfB())
	require.NoError(t, b.Notify(b.ctx, "a", []byte("known")))
	require.NoError(t, a.Invalidate(a.ctx, address))
	require.Empty(t, b.Peers())
	a.expect("b", "known")
	require.EqualValues(t, 1, listener.accepted.Load(), "NIXL would keep a descriptor for each connection")
}

func TestAKeptConnectionThatHasEndedIsReplaced(t *testing.T) {
	a, b := newPair(t)
	b.SetSocketLimits(patience, 1)
	address := b.serve(listen(t))
	for range 2 {
		_, err := a.Fetch(a.ctx, address)
		require.NoError(t, err)
		b.dialSelf(address).requireServed()
	}
}

func TestFramesSplitJoinedAndRefused(t *testing.T) {
	a, b := newPair(t)
	c := a.dialSelf(a.serve(listen(t)))
	c.send(slices.Collect(slices.Chunk(frame("LOAD", b.Metadata()), 1))...)
	c.send(slices.Concat(frame("LOAD", make([]byte, 100_000)), frame("WHAT", nil), frame("INVL", []byte("nobody"))))
	c.requireServed()
	require.Equal(t, []string{"b"}, a.Peers())
	require.Contains(t, a.logs.All()[0].ContextMap()["error"], "bad metadata")
}

func TestBadAndSlowCallersAreDropped(t *testing.T) {
	a := newParty(t, "a", overTCP())
	address := a.serve(listen(t))
	for _, first := range [][]byte{[]byte("GET /metrics HTTP/1.1\r\n\r\n"), frameHead("LOAD", 16<<20+1), frameHead("LOAD", 1<<64-1)} {
		a.dialSelf(address, first).requireDropped()
	}

	b := newParty(t, "b", overTCP())
	b.SetSocketLimits(time.Second, 100)
	address = b.serve(listen(t))
	idle := b.dialSelf(address, frame("INVL", nil))
	slow := []rawConn{b.dialSelf(address), b.dialSelf(address, frame("INVL", nil), []byte{1})}
	for range 10 {
		slow = append(slow, b.dialSelf(address, frameHead("LOAD", 16<<20)))
	}
	for _, c := range slow {
		c.requireDropped()
	}
	idle.requireServed()
}

func TestSilentCallersMakeWayFirst(t *testing.T) {
	a := newParty(t, "a", overTCP())
	a.SetSocketLimits(patience, 2)
	address := a.serve(listen(t))
	heard := a.dialSelf(address)
	heard.requireServed()
	silent := a.dialSelf(address)
	a.dialSelf(address).requireServed()
	silent.requireDropped()
	heard.requireServed()
}

func TestBadListeners(t *testing.T) {
	a := newParty(t, "a", overTCP())
	for answer, status := range map[string]error{
		"":                                   ucs.ErrPeerFailed,
		"HTTP/1.1 400 Bad Request\r\n\r\n":   ucs.ErrInvalid,
		string(frame("SEND", nil)):           ucs.ErrInvalid,
		string(frame("LOAD", []byte("bad"))): ucs.ErrInvalid,
		string(frameHead("LOAD", 10)):        ucs.ErrPeerFailed,
		string(frameHead("LOAD", 1<<30)):     ucs.ErrLimit,
	} {
		l := listen(t)
		go func() {
			if conn, err := l.Accept(); assert.NoError(t, err) {
				_, err = io.ReadFull(conn, frame("SEND", nil))
				_, writeErr := io.WriteString(conn, answer)
				assert.NoError(t, errors.Join(err, writeErr, conn.Close()))
			}
		}()
		_, err := a.Fetch(a.ctx, l.Addr().String())
		require.ErrorIs(t, err, status, "%q", answer)
	}

	silent := listen(t)
	_, err := a.Fetch(a.soon(), silent.Addr().String())
	require.ErrorIs(t, err, context.DeadlineExceeded)
	a.SetSocketLimits(100*time.Millisecond, 1)
	_, err = a.Fetch(a.ctx, silent.Addr().String())
	require.ErrorIs(t, err, ucs.ErrTimeout)
	_, err = a.Fetch(a.ctx, "127.0.0.1")
	require.ErrorIs(t, err, ucs.ErrInvalid)
	_, err = a.Fetch(a.ctx, "127.0.0.1:0")
	require.ErrorIs(t, err, ucs.ErrUnreachable)
}

func TestCallersShareTheMetadata(t *testing.T) {
	a := newParty(t, "a", overTCP())
	for range 2000 {
		_, err := a.Register(make([]byte, 1), readWrite)
		require.NoError(t, err)
	}
	address, metadata := a.serve(listen(t)), a.Metadata()
	const callers = 50
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range callers {
		_, err := a.dialSelf(address, frame("SEND", nil)).Read(make([]byte, 1))
		require.NoError(t, err)
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(callers*len(metadata)/2))

	want := slices.Clone(metadata)
	clear(metadata)
	require.Equal(t, want, a.Metadata())
}
