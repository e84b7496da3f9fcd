package ucp_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// pipes makes pairs of streams between two nodes.
type pipes struct {
	t    *testing.T
	a, b *gtest.Node
}

func (p pipes) open() (near, far net.Conn) {
	ep := p.a.Connect(p.b)
	require.NoError(p.t, ep.SendActive(p.t.Context(), 1, nil, nil))
	m, err := p.b.Worker.RecvActive(p.t.Context(), 1, nil, nil)
	require.NoError(p.t, err)
	return ep.Stream(), m.From.Stream()
}

func onEachStreamRoute(t *testing.T, test func(*testing.T, pipes)) {
	for _, tls := range []string{"sm", "tcp", "rc_v", "ud_v"} {
		t.Run(tls, func(t *testing.T) {
			node := func(o ucp.Options) *gtest.Node { return gtest.NewNode(t, o) }
			if tls == "rc_v" || tls == "ud_v" {
				node = gtest.NewFabric(t, ibmock.RoCEHost()).NewNode
			}
			o := options(false, "UCX_TLS="+tls)
			test(t, pipes{t, node(o), node(o)})
		})
	}
}

func TestAStreamIsANetConn(t *testing.T) {
	onEachStreamRoute(t, func(t *testing.T, p pipes) {
		nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
			near, far = p.open()
			return near, far, func() { _, _ = near.Close(), far.Close() }, nil
		})
	})
}

func TestClosingAStreamDeliversWhatWasWritten(t *testing.T) {
	onEachStreamRoute(t, func(t *testing.T, p pipes) {
		near, far := p.open()
		question, answer := make([]byte, 300_000), []byte("answer")
		rand.Read(question)
		_, err := near.Write(question)
		require.NoError(t, err)
		require.NoError(t, near.(interface{ CloseWrite() error }).CloseWrite())
		_, err = near.Write(question)
		require.ErrorIs(t, err, ucs.ErrClosed)
		got, err := io.ReadAll(far)
		require.NoError(t, err)
		require.True(t, bytes.Equal(question, got))

		_, err = far.Write(answer)
		require.NoError(t, err)
		require.NoError(t, far.Close())
		got, err = io.ReadAll(near)
		require.NoError(t, err)
		require.Equal(t, answer, got)
		require.NoError(t, near.Close())
		require.ErrorIs(t, near.Close(), net.ErrClosed)
		require.ErrorIs(t, near.SetDeadline(time.Now()), net.ErrClosed)
	})
}

func TestBlockedStreamCalls(t *testing.T) {
	near, far := pipes{t, newNode(t, false), newNode(t, false)}.open()
	data, errs := make([]byte, 3<<20), make(chan error)
	require.NoError(t, near.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
	written, err := near.Write(data)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.LessOrEqual(t, written, 1<<20, "a peer that does not read holds one window")

	require.NoError(t, near.SetDeadline(time.Time{}))
	go func() {
		n, err := near.Write(data)
		written += n
		errs <- err
	}()
	go func() {
		_, err := near.Read(make([]byte, 1))
		errs <- err
	}()
	time.Sleep(10 * time.Millisecond) // lets them block, though the outcome is the same
	require.NoError(t, near.Close())
	require.ErrorIs(t, <-errs, net.ErrClosed)
	require.ErrorIs(t, <-errs, net.ErrClosed)
	read, err := io.Copy(io.Discard, far)
	require.NoError(t, err)
	require.EqualValues(t, written, read)
}
