package ucp_test

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func TestOversizedInputIsRefusedUncopied(t *testing.T) {
	a := newNode(t, false)
	ep, huge := a.Connect(newNode(t, false)), make([]byte, 64<<20)
	for name, call := range map[string]func([]byte) error{
		"address": func(b []byte) error { _, err := a.Worker.Connect(t.Context(), b); return err },
		"key":     func(b []byte) error { _, err := ep.Import(t.Context(), b); return err },
		"header":  func(b []byte) error { return ep.SendActive(t.Context(), 1, b, nil) },
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.ErrorIs(t, call(huge), ucs.ErrLimit, name)
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(huge)/4), name)
		require.ErrorIs(t, call(huge[:wire.MaxHandle+1]), ucs.ErrLimit, name)
	}
	require.NoError(t, ep.SendActive(t.Context(), 1, huge[:32<<10], nil))
	require.ErrorIs(t, ep.SendActive(t.Context(), 1, huge[:32<<10+1], nil), ucs.ErrLimit)
}

// forger replaces the messages of a connection.
type forger struct {
	uct.Handler
	forge func(id uint8, data []byte) (uint8, []byte)
}

func (f forger) Receive(id uint8, data []byte) { f.Handler.Receive(f.forge(id, data)) }

func TestAnnouncedLengthsReserveNothing(t *testing.T) {
	for _, length := range []uint64{16 << 20, 64 << 20} { // within the window, and past it
		b := wrappedNode(t, options(false), func(h uct.Handler) uct.Handler {
			return forger{h, func(id uint8, data []byte) (uint8, []byte) {
				if id == wire.IDTag {
					return wire.IDTagFirst, wire.AppendTagFirst(nil, 1, length, 1)
				}
				return id, data
			}}
		})
		ep := newNode(t, false).Connect(b)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, ep.SendTag(t.Context(), 1, nil))
		if length > 32<<20 {
			<-ep.Done()
		} else {
			m, err := b.Worker.ClaimTag(t.Context(), 1, 0)
			require.NoError(t, err)
			require.EqualValues(t, length, m.Length)
		}
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, length/2)
	}
}

// steering would clear a terminal, forge a line of a log, and reverse the rest.
const steering = "\x1b[2J\r\nforged\u202e\x9b"

func requireEscaped(t *testing.T, text string) {
	t.Helper()
	require.Contains(t, text, "forged")
	for _, raw := range []string{"\x1b", "\r", "\nforged", "\u202e", "\x9b"} {
		require.NotContains(t, text, raw)
	}
	require.Less(t, len(text), 10*wire.MaxText)
}

func TestAPeersReasonIsEscaped(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	a := wrappedNode(t, options(false, "UCX_LOG_LEVEL=info", "UCX_LOG_FILE="+log), func(h uct.Handler) uct.Handler {
		return forger{h, func(uint8, []byte) (uint8, []byte) {
			return wire.IDControl, append([]byte{byte(wire.Reject)}, strings.Repeat(steering, 500)...)
		}}
	})
	_, err := a.Worker.Connect(t.Context(), newNode(t, false).Worker.Address())
	require.ErrorIs(t, err, ucs.ErrRejected)
	requireEscaped(t, err.Error())
	require.NoError(t, a.Context.Close())
	logged, err := os.ReadFile(log)
	require.NoError(t, err)
	_, entry, _ := strings.Cut(string(logged), "connection failed")
	requireEscaped(t, entry)
}

func TestAListenersReasonIsEscaped(t *testing.T) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { assert.NoError(t, l.Close()) }()
	a, refused := newNode(t, false), make(chan error, 1)
	go func() {
		_, err := a.Worker.Dial(t.Context(), l.Addr().String())
		refused <- err
	}()
	conn, err := l.Accept()
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	_, err = conn.Write(wire.Frame{Rejected: true, Data: wire.AppendTrailer(nil, []byte(strings.Repeat(steering, 500)))}.Append(nil))
	require.NoError(t, err)
	err = <-refused
	require.ErrorIs(t, err, ucs.ErrRejected)
	requireEscaped(t, err.Error())
}
