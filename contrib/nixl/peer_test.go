package nixl_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestNewAgentRefuses(t *testing.T) {
	for _, name := range []string{"", strings.Repeat("n", 1025), "a NIXLCOMM: b"} {
		_, err := nixl.NewAgent(name, nixl.Options{UCP: overTCP()})
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	secret := overTCP()
	secret.Secret = []byte("NIXL could not prove it")
	for _, o := range []nixl.Options{{UCP: secret}, {UCP: overTCP(), Spin: 9}} {
		_, err := nixl.NewAgent("a", o)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
}

func TestMetadataInPartsAndTwice(t *testing.T) {
	a, b := newPair(t)
	first, second := b.alloc(8), b.alloc(8)
	partial := nixl.ForgeMetadata("b", nil, second.Listing())
	_, err := a.Load(partial)
	require.ErrorIs(t, err, nixl.ErrUnknownPeer)

	a.load(nixl.ForgeMetadata("b", b.Address()))
	require.Empty(t, a.descsOfB())
	for range 2 {
		a.load(partial)
		clear(partial[len(partial)-20 : len(partial)-1]) // the agent must have copied the key
		partial = nixl.ForgeMetadata("b", nil, second.Listing())
		require.NoError(t, a.Write(a.ctx, "b", at(second, 0, []byte("x"))))
	}
	require.ErrorIs(t, a.Write(a.ctx, "b", at(first, 0, []byte("x"))), ucs.ErrAccess)

	damaged := first.Listing()
	damaged.Key = damaged.Key[:12]
	a.load(nixl.ForgeMetadata("b", nil, damaged))
	require.ErrorIs(t, a.Write(a.ctx, "b", at(first, 0, []byte("x"))), ucs.ErrInvalid)
	a.load(b.Metadata())
	require.NoError(t, a.Write(a.ctx, "b", at(first, 0, []byte("x"))))
	require.ElementsMatch(t, []nixl.Desc{first.Desc(), second.Desc()}, a.descsOfB())

	require.NoError(t, first.Close())
	require.NoError(t, a.Forget("b"))
	require.NoError(t, a.Forget("b"))
	_, err = a.Regions("b")
	require.ErrorIs(t, err, nixl.ErrUnknownPeer)
	a.load(b.Metadata())
	require.Equal(t, []nixl.Desc{second.Desc()}, a.descsOfB())
	require.NoError(t, a.Write(a.ctx, "b", at(second, 0, []byte("x"))))
}

func TestAFailedLoadChangesNothing(t *testing.T) {
	a, b := newPair(t)
	m, later := b.alloc(8), nixl.Listing{Backend: "UCX", Desc: nixl.Desc{Address: 1, Length: 1}}
	a.load(b.Metadata())
	for _, metadata := range [][]byte{nil, a.Metadata(), nixl.ForgeMetadata("b", []byte("no address"), later)} {
		_, err := a.Load(metadata)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	a.Pretend(256 << 20)
	_, err := a.Load(nixl.ForgeMetadata("b", nil, later))
	require.ErrorIs(t, err, ucs.ErrLimit)

	require.Equal(t, []string{"b"}, a.Peers())
	require.Equal(t, []nixl.Desc{m.Desc()}, a.descsOfB())
	require.NoError(t, a.Write(a.ctx, "b", at(m, 0, []byte("x"))))
}

func TestAPeerRestartsUnderItsName(t *testing.T) {
	a, b := newPair(t)
	old := b.alloc(8)
	a.load(b.Metadata())
	require.NoError(t, a.Write(a.ctx, "b", at(old, 0, []byte("old"))))
	require.NoError(t, b.Close())
	require.Error(t, a.Write(a.ctx, "b", at(old, 0, []byte("old"))))

	b = newParty(t, "b", overTCP())
	m := b.alloc(3)
	a.load(b.Metadata())
	require.Equal(t, []nixl.Desc{m.Desc()}, a.descsOfB())
	require.NoError(t, a.Write(a.ctx, "b", at(m, 0, []byte("new"))))
	require.Equal(t, "new", string(m.Bytes()))
}

func TestAnEndedConnectionIsMadeAgain(t *testing.T) {
	a, b := newParty(t, "a", overTCP()), gtest.NewNode(t, overTCP())
	m := b.Alloc(1, readWrite)
	d := nixl.Desc{Address: m.ExportC().Address, Length: 1}
	a.load(nixl.ForgeMetadata("b", b.Worker.Address(), nixl.Listing{Backend: "ucxgo", Desc: d, Key: m.Export()}))
	for round := range byte(3) {
		write := nixl.Transfer{Local: [][]byte{{round}}, Remote: nixl.DescList{Descs: []nixl.Desc{d}}}
		if err := a.Write(a.ctx, "b", write); err != nil { // it may be the first to meet the end
			require.ErrorIs(t, err, ucs.ErrPeerFailed)
			require.NoError(t, a.Write(a.ctx, "b", write))
		}
		require.Equal(t, []byte{round}, m.Bytes())
		ep, err := b.Worker.Accept(a.ctx)
		require.NoError(t, err)
		require.NoError(t, ep.Close())
	}
}

func TestAwait(t *testing.T) {
	a, b := newPair(t)
	awaited := make(chan error)
	go func() { awaited <- a.Await(a.ctx, "b") }()
	a.load(nixl.ForgeMetadata("another", b.Address()))
	require.ErrorIs(t, a.Await(a.soon(), "b"), context.DeadlineExceeded)
	a.load(b.Metadata())
	require.NoError(t, <-awaited)
}

func TestCloseEndsEverything(t *testing.T) {
	a, b := newPair(t)
	m := a.alloc(8)
	silent, listener := listen(t), listen(t)
	calls := []func() error{
		func() error { return a.Await(a.ctx, "nobody") },
		func() error { _, err := a.Receive(a.ctx); return err },
		func() error { _, err := a.Receive(a.ctx); return err },
		func() error { _, err := a.Fetch(a.ctx, silent.Addr().String()); return err },
		func() error { return a.Serve(listener) },
	}
	ended := make(chan error)
	for _, call := range calls {
		go func() { ended <- call() }()
	}
	_, err := b.Exchange(b.ctx, listener.Addr().String())
	require.NoError(t, err)
	require.NoError(t, a.Notify(a.ctx, "b", []byte("last")))

	require.NoError(t, a.Close())
	for range calls {
		require.ErrorIs(t, <-ended, ucs.ErrClosed)
	}
	b.expect("a", "last")
	_, err = listener.Accept()
	require.ErrorIs(t, err, net.ErrClosed)
	for i, call := range append(calls,
		func() error { _, err := a.Load(b.Metadata()); return err },
		func() error { _, err := a.Regions("b"); return err },
		func() error { _, err := a.Alloc(8, 0); return err },
		func() error { return a.Notify(a.ctx, "b", nil) },
		func() error { return a.Read(a.ctx, "b", nixl.Transfer{}) },
	) {
		require.ErrorIs(t, call(), ucs.ErrClosed, "call %d", i)
	}
	require.NoError(t, m.Close())
	require.NoError(t, a.Forget("b"))
	require.Empty(t, a.Peers())
}
