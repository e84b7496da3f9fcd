package rc_test

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	peerTimeout = 2 * time.Second
	readWrite   = uct.RemoteRead | uct.RemoteWrite
)

// rig is two hosts with an interface each. Their keepalives stand still until
// the clock is advanced.
type rig struct {
	*require.Assertions
	t      *testing.T
	fabric *ibmock.Fabric
	clock  *gtest.Clock
	a, b   *side

	// bare sides have no spy, which hides a QP's own work queue.
	bare bool

	peerTimeout time.Duration // of the sides that are opened next
}

type side struct {
	uct.Pairer
	spy
	rig      *rig
	host     *ibmock.Host
	kernel   *kernel
	resource uct.Resource
	woken    atomic.Bool
}

func newHosts(t *testing.T, d ibmock.Description) (fabric *ibmock.Fabric, a, b *ibmock.Host) {
	if strings.HasPrefix(t.Name(), "TestWithoutSRQ/") {
		d.Devices[0].Limits.MaxSRQ = -1
	}
	fabric = ibmock.NewFabric(ibmock.Options{Seed: 1})
	t.Cleanup(func() { assert.NoError(t, fabric.Close()) })
	a, err := fabric.AddHost(d)
	require.NoError(t, err)
	b, err = fabric.AddPeer(d)
	require.NoError(t, err)
	return fabric, a, b
}

// protocol is rc_mlx5 below TestMLX5, and rc_verbs elsewhere.
func protocol(t *testing.T) adapter.Protocol {
	if strings.HasPrefix(t.Name(), "TestMLX5/") {
		return adapter.Unseal(mlx5.RC())
	}
	return adapter.Unseal(rc.New())
}

func load(t *testing.T, environ ...string) *config.Config {
	return loadFor(t, adapter.Seal(protocol(t)), environ...)
}

func loadFor(t *testing.T, p ib.Protocol, environ ...string) *config.Config {
	cfg, err := config.Load(config.Options{Environ: append([]string{}, environ...), Files: []string{}}, adapter.Unseal(p).Settings)
	require.NoError(t, err)
	require.Empty(t, cfg.Warnings())
	return cfg
}

func newRig(t *testing.T, environ ...string) *rig { return newRigOn(t, ibmock.RoCEHost(), environ...) }

func newRigOn(t *testing.T, d ibmock.Description, environ ...string) *rig {
	fabric, a, b := newHosts(t, d)
	r := &rig{Assertions: require.New(t), t: t, fabric: fabric, clock: gtest.NewClock(), peerTimeout: peerTimeout}
	r.a, r.b = r.open(a, environ...), r.open(b, environ...)
	return r
}

func (r *rig) env(environ ...string) uct.Env {
	return uct.Env{
		Config: load(r.t, environ...), Log: zap.NewNop(), Clock: r.clock, PeerTimeout: r.peerTimeout,
		Excluded: func(string, string) error { return nil },
	}
}

func (r *rig) open(host *ibmock.Host, environ ...string) *side {
	s := &side{rig: r, host: host, kernel: &kernel{Host: host}, spy: spy{shown: map[uint32]uint32{}}}
	s.kernel.showQP = s.show
	protocol := protocol(r.t)
	own := protocol.Queues
	protocol.Queues = func(d *adapter.Device) (_ verbs.Queues, err error) {
		if s.Queues = d.Verbs; own != nil {
			s.Queues, err = own(d)
		}
		if r.bare {
			return s.Queues, err
		}
		return &s.spy, err
	}
	resources, dropped := ib.New(ib.Options{Provider: s.kernel}, adapter.Seal(protocol)).Open(r.env(environ...))
	r.Len(resources, 1, "dropped: %v", dropped)
	s.resource = resources[0]
	r.atEnd(s.resource.Domain.Close)
	iface, err := s.resource.Open(uct.Params{Wake: func() { s.woken.Store(true) }})
	r.NoError(err)
	r.atEnd(iface.Close)
	s.Pairer = iface.(uct.Pairer)
	return s
}

func (r *rig) atEnd(closer func() error) { r.t.Cleanup(func() { assert.NoError(r.t, closer()) }) }

// until drives sides, or else both, until done.
func (r *rig) until(what string, done func() bool, sides ...*side) {
	if len(sides) == 0 {
		sides = []*side{r.a, r.b}
	}
	for end := time.Now().Add(20 * time.Second); !done(); runtime.Gosched() {
		if time.Now().After(end) {
			r.FailNow("timed out waiting for " + what)
		}
		for _, s := range sides {
			s.Progress()
		}
	}
}

// end is an endpoint and its handler.
type end struct {
	uct.PairedEndpoint
	side    *side
	inbox   []string
	failure error
}

func (e *end) Receive(_ uint8, data []byte) { e.inbox = append(e.inbox, string(data)) }
func (e *end) Failed(err error)             { e.failure = err }
func (e *end) failed() bool                 { return e.failure != nil }

func (s *side) newEnd() *end {
	e := &end{side: s}
	var err error
	e.PairedEndpoint, err = s.NewEndpoint(e)
	s.rig.NoError(err)
	return e
}

func (r *rig) connect() (a, b *end) { return r.a.connect(r.b) }

func (s *side) connect(to *side) (a, b *end) {
	a, b = s.newEnd(), to.newEnd()
	s.rig.NoError(a.Connect(to.Address(), b.Address()))
	s.rig.NoError(b.Connect(s.Address(), a.Address()))
	ready(a, b)
	return a, b
}

// ready waits for endpoints whose Connect has left work behind.
func ready(ends ...*end) {
	for _, e := range ends {
		e.side.rig.NoError(e.do(e.Flush))
	}
}

// sent reports whether a message was taken.
func (e *end) sent(data []byte, flags uct.Flags) bool {
	err := e.Send(1, nil, data, flags)
	if err != nil {
		e.side.rig.ErrorIs(err, uct.ErrBusy)
	}
	return err == nil
}

// reaches sends a message and waits for it.
func (e *end) reaches(to *end) {
	r, before := e.side.rig, len(to.inbox)
	r.until("room to send", func() bool { return e.sent([]byte("ping"), 0) }, e.side, to.side)
	r.until("a message", func() bool { return slices.Contains(to.inbox[before:], "ping") }, e.side, to.side)
}

// result is a completion.
type result struct {
	count int
	err   error
}

func (c *result) Complete(err error) { c.count, c.err = c.count+1, err }

// do runs an operation, with only its own side making progress.
func (e *end) do(start func(uct.Completion) (bool, error)) error {
	var (
		c    result
		done bool
		err  error
	)
	e.side.rig.until("room", func() bool { done, err = start(&c); return err != uct.ErrBusy }, e.side) //nolint:errorlint // bare
	if done || err != nil {
		return err
	}
	e.side.rig.until("a completion", func() bool { return c.count > 0 }, e.side)
	return c.err
}

func (e *end) rma() uct.TransferEndpoint { return e.PairedEndpoint.(uct.TransferEndpoint) }

func (e *end) put(t uct.Transfer) error {
	return e.do(func(c uct.Completion) (bool, error) { return e.rma().Put(&t, c) })
}

func (e *end) get(t uct.Transfer) error {
	return e.do(func(c uct.Completion) (bool, error) { return e.rma().Get(&t, c) })
}

type region struct {
	uct.Region
	uct.Registration
}

func (s *side) register(size int, access uct.Access) region {
	r := uct.Region{Data: make([]byte, size), Access: access}
	r.Base = 1<<40 + uint64(word.Address(r.Data))%uint64(os.Getpagesize())
	registration, err := s.resource.Domain.Register(r)
	s.rig.NoError(err)
	s.rig.atEnd(func() error { return registration.Close(0) })
	return region{r, registration}
}

// to returns a transfer between local and the start of a peer's region.
func (e *end) to(target region, local []byte) uct.Transfer {
	key, _, err := e.PairedEndpoint.(uct.Importer).Import(uct.RemoteRegion{Key: target.Key()}, nil)
	e.side.rig.NoError(err)
	return uct.Transfer{Local: local, Key: key, Address: target.Base}
}
