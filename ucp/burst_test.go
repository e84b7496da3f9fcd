package ucp_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// restWatcher tells whether a worker has armed its one interface since it last polled it.
type restWatcher struct {
	uct.Transport
	resting atomic.Bool
}

func (w *restWatcher) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := w.Transport.Open(env)
	open := resources[0].Open
	resources[0].Open = func(p uct.Params) (uct.Interface, error) {
		inner, err := open(p)
		if err != nil {
			return nil, err
		}
		return watchedRest{inner.(uct.Dialer), &w.resting}, nil
	}
	return resources[:1], dropped
}

type watchedRest struct {
	uct.Dialer
	resting *atomic.Bool
}

func (w watchedRest) Progress() int {
	w.resting.Store(false)
	return w.Dialer.Progress()
}

func (w watchedRest) Arm() bool {
	idle := w.Dialer.Arm()
	w.resting.Store(idle)
	return idle
}

// burstGate keeps emulated operations from a target until it has three. An answer to the first
// would make the initiator poll, and so send the others.
type burstGate struct {
	uct.Handler
	kept   []func()
	passed *atomic.Bool
}

func (g *burstGate) Receive(id uint8, data []byte) {
	if id != wire.IDPut && id != wire.IDGet && id != wire.IDAtomic {
		g.Handler.Receive(id, data)
		return
	}
	data = slices.Clone(data)
	g.kept = append(g.kept, func() { g.Handler.Receive(id, data) })
	if len(g.kept) == 3 {
		for _, deliver := range g.kept {
			deliver()
		}
		g.kept = nil
		g.passed.Store(true)
	}
}

// unwaited is an initiator whose target has a burstGate. Their clocks stand still, so no timer's
// poll sends what was forgotten.
type unwaited struct {
	*gtest.Node
	ep, bystander *ucp.Endpoint
	remote        *ucp.Remote
	rest          *restWatcher
	arrived       atomic.Bool
}

func newUnwaited(t *testing.T, tls string) *unwaited {
	transport := tcp.New
	if tls != "tcp" {
		fabric := gtest.NewFabric(t, ibmock.RoCEHost())
		transport = func() uct.Transport { return ucp.RDMATransport(fabric.NewHost()) }
	}
	node := func(tr uct.Transport) *gtest.Node {
		o := options(true, "UCX_TLS="+tls, "UCX_IB_RX_QUEUE_LEN=256")
		o.Clock, o.Transports = gtest.NewClock(), []uct.Transport{tr}
		return gtest.NewNode(t, o)
	}
	u := &unwaited{rest: &restWatcher{Transport: transport()}}
	target := node(tapped{transport(), func(h uct.Handler) uct.Handler { return &burstGate{Handler: h, passed: &u.arrived} }})
	third := node(transport())
	u.Node = node(u.rest)
	u.ep, u.bystander = u.Connect(target), u.Connect(third)
	u.remote = u.Import(u.ep, target.Alloc(64, readWrite))
	return u
}

// bursts each start three operations, and return the waits for them.
func (u *unwaited) bursts(t *testing.T) map[string]func() []func(context.Context) error {
	type waits = []func(context.Context) error
	started := func(r ucp.Request, err error) func(context.Context) error {
		require.NoError(t, err)
		return r.Wait
	}
	thrice := func(start func() func(context.Context) error) func() waits {
		return func() waits { return waits{start(), start(), start()} }
	}
	batch := func() ucp.Batch {
		block := func() ucp.Block { return ucp.Block{Remote: u.remote, Data: make([]byte, 8)} }
		// The empty block sends nothing that would take the others along.
		return ucp.Batch{Blocks: []ucp.Block{block(), block(), block(), {Remote: u.remote}}}
	}
	return map[string]func() waits{
		"put": thrice(func() func(context.Context) error { return started(u.remote.StartPut(0, make([]byte, 8))) }),
		"get": thrice(func() func(context.Context) error { return started(u.remote.StartGet(0, make([]byte, 8))) }),
		"atomic": thrice(func() func(context.Context) error {
			future, err := u.remote.StartAtomic64(8, ucp.OpAdd, 1)
			require.NoError(t, err)
			return func(ctx context.Context) error {
				_, err := future.Wait(ctx)
				return err
			}
		}),
		"post": thrice(func() func(context.Context) error {
			require.NoError(t, u.remote.PostPut(t.Context(), 0, make([]byte, 8)))
			return func(context.Context) error { return nil }
		}),
		"put batch": func() waits { return waits{started(u.ep.StartPutBatch(batch()))} },
		"get batch": func() waits { return waits{started(u.ep.StartGetBatch(batch()))} },
	}
}

func TestEmulatedOperationsThatNobodyWaitsForStillArrive(t *testing.T) {
	until := func(t *testing.T, what string, meanwhile func(), done func() bool) {
		for end := time.Now().Add(10 * time.Second); !done(); time.Sleep(100 * time.Microsecond) {
			require.True(t, time.Now().Before(end), "timed out waiting for %s", what)
			meanwhile()
		}
	}
	// check calls before ahead of each burst, and meanwhile until that has arrived.
	check := func(t *testing.T, u *unwaited, before, meanwhile func()) {
		for name, start := range u.bursts(t) {
			before()
			u.arrived.Store(false)
			waits := start()
			until(t, name, meanwhile, u.arrived.Load)
			for _, wait := range waits {
				require.NoError(t, wait(soon(t)), name)
			}
		}
	}
	nothing := func() {}
	for _, tls := range []string{"tcp", "ud_verbs"} {
		t.Run(tls+"/at rest", func(t *testing.T) {
			u := newUnwaited(t, tls)
			check(t, u, func() { until(t, "the rest", nothing, u.rest.resting.Load) }, nothing)
		})
		t.Run(tls+"/beside a receive", func(t *testing.T) {
			u := newUnwaited(t, tls)
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error, 1)
			go func() {
				_, err := u.Worker.RecvTag(ctx, 1, ucp.ExactMask, nil)
				ended <- err
			}()
			check(t, u, func() { until(t, "the rest", nothing, u.rest.resting.Load) }, nothing)
			cancel()
			require.ErrorIs(t, <-ended, context.Canceled)
		})
		t.Run(tls+"/busy", func(t *testing.T) {
			u := newUnwaited(t, tls)
			send := func() { require.NoError(t, u.bystander.SendTag(t.Context(), 1, nil)) }
			check(t, u, func() {
				for range 100 {
					send()
				}
			}, send)
		})
	}
}
