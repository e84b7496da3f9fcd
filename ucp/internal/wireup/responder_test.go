package wireup

import (
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

func TestStrangersAreBounded(t *testing.T) {
	h := coretest.New(t, nil)
	w := New(h.Worker, nil, new(History))
	for range 2 { // those that leave make room
		h.Do(func() {
			var lanes []uct.Handler
			for range MaxStrangers {
				lanes = append(lanes, w.Accept(h.Ifaces[0], new(coretest.Conn)))
			}
			require.NotContains(t, lanes, nil)
			require.Nil(t, w.Accept(h.Ifaces[0], new(coretest.Conn)))
			for _, l := range lanes {
				l.Failed(io.EOF)
			}
		})
	}
	require.Zero(t, h.Stats().FailedEndpoints, "a stranger is no endpoint")
}

type noWindows struct{}

func (noWindows) OfferWindow(*core.Endpoint) int { return 0 }

// greeted returns a responder that has had a Hello, and a Request with the proof that it expects.
func greeted(t *testing.T, w *Worker, hello *wire.Control) (*responder, *core.Lane, *wire.Wireup) {
	t.Helper()
	r, l := w.newResponder(w.core.Ifaces[0])
	require.NoError(t, l.Attach(new(coretest.Conn)))
	r.onHello(l, hello)
	return r, l, &wire.Wireup{Proof: r.admission.Prove(Initiator, 0), Address: wire.Address{Entries: make([]wire.Entry, 1)}, Targets: []byte{0}}
}

func TestAClientCannotPassForTheWorkersLoopback(t *testing.T) {
	h := coretest.New(t, nil)
	w, nonce := New(h.Worker, noWindows{}, new(History)), wire.Nonce{1}
	w.invitations[nonce] = &invitation{socket: &Socket{Conn: new(net.UnixConn)}}
	h.Do(func() {
		r, l, request := greeted(t, w, &wire.Control{Worker: h.ID, Nonce: nonce})
		require.True(t, r.onRequest(l, request))
		require.True(t, slices.Contains(slices.Collect(h.Endpoints()), r.Endpoint), "it is hidden from logs and gauges")
	})
}

func TestARepairIsToldThatItsEndpointHasEnded(t *testing.T) {
	h := coretest.New(t, nil)
	h.Do(func() {
		r, _, request := greeted(t, New(h.Worker, noWindows{}, new(History)), &wire.Control{Endpoint: 1})
		require.Contains(t, r.admit(request), "has ended")
	})
}
