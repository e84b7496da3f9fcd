package nixl_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/nixl"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	readWrite = ucp.RemoteRead | ucp.RemoteWrite
	patience  = time.Minute
)

// party is an agent that the test's end closes.
type party struct {
	*nixl.Agent
	t    *testing.T
	ctx  context.Context
	logs *observer.ObservedLogs
}

func overTCP(settings ...string) ucp.Options {
	return ucp.Options{AllowEmulation: true, Config: gtest.Env(append(settings, "UCX_TLS=tcp", "UCX_NET_DEVICES=lo")...)}
}

func onFabric(fabric *gtest.Fabric, transport string) ucp.Options {
	return ucp.Options{Config: gtest.Env("UCX_TLS=" + transport), Transports: []uct.Transport{ucp.RDMATransport(fabric.NewHost())}}
}

func newParty(t *testing.T, name string, o ucp.Options) *party {
	t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	o.Logger = zap.New(core)
	a, err := nixl.NewAgent(name, nixl.Options{UCP: o})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(func() {
		cancel()
		require.NoError(t, a.Close())
	})
	return &party{a, t, ctx, logs}
}

// newPair returns agents named a and b.
func newPair(t *testing.T, settings ...string) (a, b *party) {
	return newParty(t, "a", overTCP(settings...)), newParty(t, "b", overTCP(settings...))
}

func (p *party) alloc(size int) *nixl.Memory {
	p.t.Helper()
	m, err := p.Alloc(size, readWrite)
	require.NoError(p.t, err)
	return m
}

func (p *party) load(metadata []byte) {
	p.t.Helper()
	_, err := p.Load(metadata)
	require.NoError(p.t, err)
}

func (p *party) descsOfB() (all []nixl.Desc) {
	p.t.Helper()
	lists, err := p.Regions("b")
	require.NoError(p.t, err)
	for _, l := range lists {
		all = append(all, l.Descs...)
	}
	return all
}

func (p *party) expect(from, message string) {
	p.t.Helper()
	n, err := p.Receive(p.ctx)
	require.NoError(p.t, err)
	require.Equal(p.t, nixl.Notification{From: from, Message: []byte(message)}, n)
}

func (p *party) until(what string, done func() bool) {
	p.t.Helper()
	require.Eventually(p.t, done, patience, time.Millisecond, what)
}

// soon returns a context for a call that must not end by itself.
func (p *party) soon() context.Context {
	ctx, cancel := context.WithTimeout(p.ctx, 20*time.Millisecond)
	p.t.Cleanup(cancel)
	return ctx
}

// at pairs a buffer with as many bytes of a region.
func at(m *nixl.Memory, offset uint64, local []byte) nixl.Transfer {
	d := nixl.Desc{Address: m.Desc().Address + offset, Length: uint64(len(local))}
	return nixl.Transfer{Local: [][]byte{local}, Remote: nixl.DescList{Descs: []nixl.Desc{d}}}
}
