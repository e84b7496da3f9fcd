// Package coretest runs a [core.Worker] on a transport that a test scripts: it records what
// is sent, and delivers what the test says.
package coretest

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/grace"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/resources"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct"
)

// Harness is a worker with one scripted interface.
type Harness struct {
	*core.Worker
	// Domain is the interface's memory domain.
	Domain *Domain
	events []func() // for the next poll
}

// New returns a harness whose protocols register adds. environ holds UCX_ variables.
func New(t *testing.T, register func(*core.Worker), environ ...string) *Harness {
	t.Helper()
	h := &Harness{Domain: new(Domain)}
	cfg, err := config.Load(config.Options{Environ: append([]string{}, environ...), Files: []string{}}, settings.Table)
	require.NoError(t, err)
	env := core.Env{ContextID: 1, Clock: ucs.SystemClock{}, Log: zap.NewNop(), Graces: grace.New(ucs.SystemClock{})}
	env.Settings = settings.New(settings.Program{}, cfg, env.Log)
	env.Placement = resources.Place(new(job.Job), cfg, env.Log)
	env.Resources, err = resources.Open([]uct.Transport{transport{h}}, uct.Env{Config: cfg, Log: env.Log}, env.Placement)
	require.NoError(t, err)
	env.Memory = mem.NewRegistry(mem.Config{
		ContextID: env.ContextID, Domains: env.Resources.Domains, Timeout: time.Second, Clock: env.Clock, Log: env.Log,
	})

	h.Worker = core.NewWorker(&env, 1, spin.Auto)
	if register != nil {
		register(h.Worker)
	}
	h.Open(nil)
	t.Cleanup(func() { require.NoError(t, errors.Join(h.CloseEndpoints(), h.Close(func() {}), env.Memory.Close())) })
	return h
}

// Do runs f under the lock, and then polls until nothing more happens.
func (h *Harness) Do(f func()) {
	h.Lock()
	defer h.Unlock()
	f()
	for h.Progress() {
		h.Unlock() // which runs the jobs
		h.Lock()
	}
}

// Connect returns an endpoint that is established, and its message lane's connection. The
// peer's context is 2.
func (h *Harness) Connect(t *testing.T, caps core.Caps) (e *core.Endpoint, conn *Conn) {
	t.Helper()
	h.Do(func() {
		e = h.NewEndpoint(caps)
		e.Peer().Context, e.Peer().Endpoint, e.Peer().Window = 2, 3, h.Settings.Window
		conn = h.AddLane(t, e)
		e.SetMessages(conn.Lane)
		e.Establish()
	})
	t.Cleanup(func() { h.Do(func() { e.Fail(ucs.ErrClosed) }) })
	return e, conn
}

// AddLane gives an endpoint another lane. The caller holds the lock.
func (h *Harness) AddLane(t *testing.T, e *core.Endpoint) *Conn {
	t.Helper()
	conn := &Conn{harness: h, Lane: e.NewLane(h.Ifaces[0], wire.FirstDomain), Room: math.MaxInt}
	require.NoError(t, conn.Lane.Attach(conn))
	e.AddLane(conn.Lane)
	return conn
}

// PeerKey returns a key of the peer's context for a region at base.
func PeerKey(base uint64, length int) []byte {
	key := wire.Key{
		Context: 2, Base: base, Length: uint64(length), Access: uct.RemoteRead | uct.RemoteWrite,
		Domains: []wire.DomainKey{{Domain: wire.FirstDomain, Key: []byte{1}}},
	}
	return key.Encode()
}
