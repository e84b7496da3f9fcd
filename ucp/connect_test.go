package ucp_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
)

// damaged lists every truncation and flipped bit of b, and b with a byte more.
func damaged(b []byte) [][]byte {
	all := [][]byte{append(slices.Clone(b), 0)}
	for i := range b {
		all = append(all, b[:i])
		for bit := range 8 {
			flipped := slices.Clone(b)
			flipped[i] ^= 1 << bit
			all = append(all, flipped)
		}
	}
	return all
}

func TestDamagedAddressesAndKeys(t *testing.T) {
	a, b := gtest.NewNode(t, ucp.Options{AllowCPeers: true}), newNode(t, false)
	for _, address := range damaged(b.Worker.Address()) {
		_, err := a.Worker.Connect(t.Context(), address)
		require.ErrorIs(t, err, ucs.ErrInvalid, "%x", address)
	}
	ep := a.Connect(b)
	for _, key := range append(damaged(b.Alloc(8, readWrite).Export()), a.Alloc(8, readWrite).Export()) {
		_, err := ep.Import(t.Context(), key)
		require.ErrorIs(t, err, ucs.ErrInvalid, "%x", key)
	}
}

func TestAdmission(t *testing.T) {
	secret := func(s string) *gtest.Node { return gtest.NewNode(t, ucp.Options{Secret: []byte(s)}) }
	open, locked := secret(""), secret("sesame")
	secret("sesame").Connect(locked)

	forged, err := wire.ParseWorkerAddress(open.Worker.Address())
	require.NoError(t, err)
	forged.Token[0]++
	for _, c := range []struct {
		from    *gtest.Node
		address []byte
	}{
		{secret(""), forged.Encode()},
		{open, locked.Worker.Address()},
		{locked, open.Worker.Address()},
		{secret("barley"), locked.Worker.Address()},
	} {
		_, err := c.from.Worker.Connect(t.Context(), c.address)
		require.ErrorIs(t, err, ucs.ErrRejected)
	}
	secret("").Connect(open)

	_, err = ucp.NewContext(ucp.Options{Secret: []byte("x"), AllowCPeers: true})
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func TestUnreachablePeers(t *testing.T) {
	a, b := newNode(t, false, "UCX_TLS=posix,self"), newNode(t, false, "UCX_TLS=cma,self")
	_, err := a.Worker.Connect(t.Context(), b.Worker.Address())
	require.ErrorIs(t, err, ucs.ErrUnreachable)
	for _, text := range []string{"self/memory", "does not offer shm", "cma: left out by UCX_TLS"} {
		require.ErrorContains(t, err, text)
	}

	gone := newNode(t, false)
	require.NoError(t, gone.Worker.Close())
	_, err = a.Worker.Connect(t.Context(), gone.Worker.Address())
	require.ErrorIs(t, err, ucs.ErrUnreachable)

	_, err = ucp.NewContext(ucp.Options{Config: gtest.Env("UCX_TLS=cuda")})
	require.ErrorContains(t, err, "no transport is usable")
}

// tapped is a transport whose received messages pass through handlers of a test.
type tapped struct {
	uct.Transport
	wrap func(uct.Handler) uct.Handler
}

func (tr tapped) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := tr.Transport.Open(env)
	for i, r := range resources {
		resources[i].Open = func(p uct.Params) (uct.Interface, error) {
			accept := p.Accept
			p.Accept = func(ep uct.Endpoint) uct.Handler { return tr.wrap(accept(ep)) }
			inner, err := r.Open(p)
			return tappedDialer{inner.(uct.Dialer), tr}, err
		}
	}
	return resources, dropped
}

type tappedDialer struct {
	uct.Dialer
	tr tapped
}

func (d tappedDialer) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	return d.Dialer.Dial(peer, d.tr.wrap(h))
}

type tap struct {
	uct.Handler
	filter func(id uint8, data []byte) (keep bool)
}

func (h tap) Receive(id uint8, data []byte) {
	if data = slices.Clone(data); h.filter(id, data) {
		h.Handler.Receive(id, data)
	}
}

func tappedNode(t *testing.T, o ucp.Options, filter func(uint8, []byte) bool) *gtest.Node {
	return wrappedNode(t, o, func(h uct.Handler) uct.Handler { return tap{h, filter} })
}

func wrappedNode(t *testing.T, o ucp.Options, wrap func(uct.Handler) uct.Handler) *gtest.Node {
	o.Transports = []uct.Transport{tapped{sm.Shm(), wrap}}
	return gtest.NewNode(t, o)
}

func TestTokenAndSecretStayOffTheWire(t *testing.T) {
	var (
		mu   sync.Mutex
		seen []byte
	)
	record := func(_ uint8, data []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, data...)
		return true
	}
	o := ucp.Options{Secret: []byte("a secret that both share")}
	a, b := tappedNode(t, o, record), tappedNode(t, o, record)
	require.NoError(t, a.Connect(b).Close())

	// A late packet calls record under the worker's lock, which Address takes too.
	mu.Lock()
	sent := slices.Clone(seen)
	mu.Unlock()
	require.NotEmpty(t, sent)
	require.False(t, bytes.Contains(sent, o.Secret))
	for _, n := range []*gtest.Node{a, b} {
		address, err := wire.ParseWorkerAddress(n.Worker.Address())
		require.NoError(t, err)
		require.False(t, bytes.Contains(sent, address.Token[:]))
	}
}

func TestAnImpostorIsNotBelieved(t *testing.T) {
	a := tappedNode(t, ucp.Options{}, func(id uint8, data []byte) bool {
		if id == wire.IDWireup {
			data[len(data)-6]++ // the end of the Reply's proof, before its lanes and empty text
		}
		return true
	})
	_, err := a.Worker.Connect(t.Context(), newNode(t, false).Worker.Address())
	require.ErrorIs(t, err, ucs.ErrRejected)
}

// The initiator's checks are beside the point here: the request changes on its way.
func TestTheTargetChecksEmulatedAccess(t *testing.T) {
	a := newNode(t, true)
	b := tappedNode(t, ucp.Options{}, func(id uint8, data []byte) bool {
		if id == wire.IDPut || id == wire.IDGet || id == wire.IDAtomic {
			data[0]++
		}
		return true
	})
	buf := make([]byte, 64)
	remote := a.Import(a.Connect(b), b.Register(buf[:16], readWrite))
	require.ErrorIs(t, remote.Put(t.Context(), 0, bytes.Repeat([]byte{1}, 16)), ucs.ErrAccess)
	require.ErrorIs(t, remote.Get(t.Context(), 0, make([]byte, 16)), ucs.ErrAccess)
	_, err := remote.FetchAdd64(t.Context(), 0, 1)
	require.ErrorIs(t, err, ucs.ErrAccess)
	require.Equal(t, make([]byte, 64), buf)
}

func TestWireupTimeout(t *testing.T) {
	clock := gtest.NewClock()
	a := gtest.NewNode(t, ucp.Options{Clock: clock})
	deaf := tappedNode(t, ucp.Options{}, func(uint8, []byte) bool { return false })

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := a.Worker.Connect(ctx, deaf.Worker.Address())
	require.ErrorIs(t, err, context.DeadlineExceeded)

	future, err := a.Worker.StartConnect(deaf.Worker.Address())
	require.NoError(t, err)
	clock.Advance(10 * time.Second)
	require.False(t, future.Ready())
	clock.Advance(2 * time.Second)
	_, err = future.Wait(t.Context())
	require.ErrorIs(t, err, ucs.ErrTimeout)
	require.ErrorContains(t, err, "shm/memory")
}

func TestAnsweredProbesResetThePeerTimeout(t *testing.T) {
	var (
		clock   = gtest.NewClock()
		silent  atomic.Bool
		answers atomic.Int32
	)
	a := tappedNode(t, ucp.Options{AllowEmulation: true, Clock: clock}, func(id uint8, data []byte) bool {
		if id == wire.IDControl && wire.Kind(data[0]) == wire.Alive && !silent.Load() {
			answers.Add(1)
		}
		return id != wire.IDCompletion && !silent.Load()
	})
	b := newNode(t, false)
	ep := a.Connect(b)
	remote := a.Import(ep, b.Register(make([]byte, 8), readWrite))
	clock.Advance(time.Hour)
	require.NoError(t, ep.Err(), "an idle peer owes nothing")

	req, err := remote.StartPut(0, []byte{1})
	require.NoError(t, err)
	for range 10 {
		before := answers.Load()
		clock.Advance(5 * time.Second)
		require.Eventually(t, func() bool { return answers.Load() > before }, time.Minute, time.Millisecond)
		require.False(t, req.Ready())
	}
	silent.Store(true)
	clock.Advance(12 * time.Second)
	err = req.Wait(t.Context())
	require.ErrorIs(t, err, ucs.ErrPeerFailed)
	require.ErrorIs(t, err, ucs.ErrTimeout)
	require.ErrorIs(t, ep.Err(), ucs.ErrTimeout)
}

// broken is a transport of which nothing opens.
type broken struct{ uct.Transport }

func (broken) Names() []string { return []string{"broken"} }

func (broken) Open(uct.Env) ([]uct.Resource, []uct.Dropped) {
	fail := func(uct.Params) (uct.Interface, error) { return nil, errors.New("no queues") }
	return []uct.Resource{{Name: "broken", Device: "b0", Open: fail}},
		[]uct.Dropped{{Name: "broken", Device: "b1", Reason: errors.New("unplugged")}}
}

func TestABadTransportIsDropped(t *testing.T) {
	o := ucp.Options{Config: gtest.Env(), Transports: []uct.Transport{broken{sm.Self()}, sm.Shm()}}
	gtest.NewNode(t, o).Connect(newNode(t, false))
	inventory, err := ucp.Survey(o)
	require.NoError(t, err)
	require.Len(t, inventory.Resources, 1)
	require.Len(t, inventory.Dropped, 2)
	require.EqualError(t, inventory.Dropped[1].Reason, "no queues")

	o.Transports = []uct.Transport{sm.Shm(), sm.Shm()}
	_, err = ucp.NewContext(o)
	require.ErrorIs(t, err, ucs.ErrInvalid)
}
