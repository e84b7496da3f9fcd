package nixl_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestManyGoroutinesOnEachTransport(t *testing.T) {
	fabric := gtest.NewFabric(t, ibmock.RoCEHost())
	for name, options := range map[string]func() ucp.Options{
		"tcp": func() ucp.Options { return overTCP() },
		"shm": func() ucp.Options { return ucp.Options{Config: gtest.Env("UCX_TLS=shm")} },
		"rc":  func() ucp.Options { return onFabric(fabric, "rc") },
	} {
		t.Run(name, func(t *testing.T) {
			const goroutines, rounds, size = 8, 5, 20_000
			a, b := newParty(t, "a", options()), newParty(t, "b", options())
			first, second := b.alloc(goroutines*size), b.alloc(goroutines)
			var all sync.WaitGroup
			defer all.Wait()
			for i := range uint64(goroutines) {
				all.Go(func() {
					for round := range byte(rounds) {
						_, err := a.Load(b.Metadata())
						data, got := bytes.Repeat([]byte{byte(i), round}, size/2), make([]byte, size)
						write, mark := at(first, i*size, data), at(second, i, []byte{round})
						write.Local = append(write.Local, mark.Local...)
						write.Remote.Descs = append(write.Remote.Descs, mark.Remote.Descs...)
						read := at(first, i*size, got)
						read.Notification = data
						err = errors.Join(err, a.Write(a.ctx, "b", write), a.Read(a.ctx, "b", read))
						assert.True(t, err == nil && bytes.Equal(data, got), "%v", err)
					}
				})
			}
			next := make([]byte, goroutines)
			for range goroutines * rounds {
				n, err := b.Receive(b.ctx)
				require.NoError(t, err)
				require.Equal(t, next[n.Message[0]], n.Message[1])
				next[n.Message[0]]++
			}
			require.Equal(t, bytes.Repeat([]byte{rounds - 1}, goroutines), second.Bytes())
			require.Equal(t, name == "tcp", a.Stats().Emulated.Ops > 0)
		})
	}
}

func TestABadTransferMovesNothing(t *testing.T) {
	a, b := newPair(t)
	m := b.alloc(100)
	readOnly, err := b.Register(make([]byte, 8), ucp.RemoteRead)
	require.NoError(t, err)
	hidden, err := b.Register(make([]byte, 8), 0)
	require.NoError(t, err)
	a.load(b.Metadata())
	require.ElementsMatch(t, []nixl.Desc{m.Desc(), readOnly.Desc()}, a.descsOfB())

	start := m.Desc().Address
	good := func() nixl.Transfer {
		return nixl.Transfer{
			Local: [][]byte{[]byte("good"), []byte("bad!")}, Notification: []byte("no"),
			Remote: nixl.DescList{Descs: []nixl.Desc{{Address: start, Length: 4}, {Address: start + 96, Length: 4}}},
		}
	}
	for name, c := range map[string]struct {
		spoil  func(*nixl.Transfer)
		status error
	}{
		"past the end":        {func(t *nixl.Transfer) { t.Remote.Descs[1].Address++ }, ucs.ErrAccess},
		"before the start":    {func(t *nixl.Transfer) { t.Remote.Descs[1].Address = start - 1 }, ucs.ErrAccess},
		"wrapping":            {func(t *nixl.Transfer) { t.Remote.Descs[1].Address = math.MaxUint64 }, ucs.ErrAccess},
		"another device":      {func(t *nixl.Transfer) { t.Remote.Descs[1].Device = 1 }, ucs.ErrAccess},
		"another kind":        {func(t *nixl.Transfer) { t.Remote.Kind = nixl.VRAM }, ucs.ErrAccess},
		"read-only":           {func(t *nixl.Transfer) { t.Remote.Descs[1].Address = readOnly.Desc().Address }, ucs.ErrAccess},
		"without rights":      {func(t *nixl.Transfer) { t.Remote.Descs[1].Address = hidden.Desc().Address }, ucs.ErrAccess},
		"fewer buffers":       {func(t *nixl.Transfer) { t.Local = t.Local[:1] }, ucs.ErrInvalid},
		"fewer descriptors":   {func(t *nixl.Transfer) { t.Remote.Descs = nil }, ucs.ErrInvalid},
		"a shorter buffer":    {func(t *nixl.Transfer) { t.Local[1] = nil }, ucs.ErrInvalid},
		"a huge notification": {func(t *nixl.Transfer) { t.Notification = make([]byte, 16<<20+1) }, ucs.ErrLimit},
	} {
		transfer := good()
		c.spoil(&transfer)
		require.ErrorIs(t, a.Write(a.ctx, "b", transfer), c.status, name)
	}
	require.ErrorIs(t, a.Write(a.ctx, "nobody", good()), nixl.ErrUnknownPeer)
	ended, cancel := context.WithCancel(a.ctx)
	cancel()
	require.ErrorIs(t, a.Write(ended, "b", good()), context.Canceled)

	require.NoError(t, a.Read(a.ctx, "b", nixl.Transfer{}))
	require.NoError(t, a.Write(a.ctx, "b", nixl.Transfer{Notification: []byte{}}))
	b.expect("a", "")
	require.Equal(t, make([]byte, 100), m.Bytes())

	require.NoError(t, m.Close())
	require.ErrorIs(t, a.Write(a.ctx, "b", good()), ucs.ErrRevoked)
	require.NoError(t, a.Notify(a.ctx, "b", []byte("next")))
	b.expect("a", "next")
}

func TestEmulationIsOffUnlessAllowed(t *testing.T) {
	o := overTCP()
	o.AllowEmulation = false
	a, b := newParty(t, "a", o), newParty(t, "b", o)
	m := b.alloc(8)
	a.load(b.Metadata())
	require.ErrorIs(t, a.Read(a.ctx, "b", at(m, 0, make([]byte, 8))), ucs.ErrNoZeroCopy)
	require.NoError(t, a.Notify(a.ctx, "b", nil))
	b.expect("a", "")
}

func TestAFileAsARegion(t *testing.T) {
	a, b := newPair(t)
	path := filepath.Join(t.TempDir(), "blocks")
	require.NoError(t, os.WriteFile(path, []byte("..block"), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	m, err := b.RegisterFile(file, 2, 5, ucp.RemoteRead)
	require.NoError(t, errors.Join(err, file.Close()))
	a.load(b.Metadata())
	got := make([]byte, 5)
	require.NoError(t, a.Read(a.ctx, "b", at(m, 0, got)))
	require.Equal(t, "block", string(got))
}

// No GPU is at hand, so the peer only calls its memory one's.
func TestAWriteToVRAMNotifiesAfterwards(t *testing.T) {
	a, b := newPair(t)
	m := b.alloc(8)
	listing := m.Listing()
	listing.Kind, listing.Desc.Device = nixl.VRAM, 5
	a.load(nixl.ForgeMetadata("b", b.Address(), listing))
	list := nixl.DescList{Kind: nixl.VRAM, Descs: []nixl.Desc{listing.Desc}}
	regions, err := a.Regions("b")
	require.NoError(t, err)
	require.Equal(t, []nixl.DescList{list}, regions)
	require.NoError(t, a.Write(a.ctx, "b", nixl.Transfer{Local: [][]byte{[]byte("8 bytes!")}, Remote: list, Notification: []byte("in")}))
	b.expect("a", "in")
	require.Equal(t, "8 bytes!", string(m.Bytes()))
}

// keepCalling calls f on a goroutine until it fails, and returns after its first success.
func keepCalling(f func() error) <-chan error {
	working, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		err := f()
		close(working)
		for err == nil {
			err = f()
		}
		failed <- err
	}()
	<-working
	return failed
}

func TestWhatEndsATransfer(t *testing.T) {
	for name, c := range map[string]struct {
		end      func(a, b *party) error
		statuses []error
	}{
		"the peer's Close": {func(_, b *party) error { return b.Close() }, []error{ucs.ErrPeerFailed, ucs.ErrUnreachable}},
		"Forget":           {func(a, _ *party) error { return a.Forget("b") }, []error{ucs.ErrPeerFailed, nixl.ErrUnknownPeer}},
		"Close":            {func(a, _ *party) error { return a.Close() }, []error{ucs.ErrClosed}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newPair(t)
			m := b.alloc(1 << 20)
			a.load(b.Metadata())
			var failures []<-chan error
			for range 4 {
				read := at(m, 0, make([]byte, 1<<20))
				failures = append(failures, keepCalling(func() error { return a.Read(a.ctx, "b", read) }))
			}
			require.NoError(t, c.end(a, b))
			for _, failed := range failures {
				err := <-failed
				require.True(t, slices.ContainsFunc(c.statuses, func(status error) bool { return errors.Is(err, status) }), "%v", err)
			}
		})
	}
}
