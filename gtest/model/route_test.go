package model_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// route is the transports that a program runs on.
type route struct {
	tls   string // UCX_TLS
	rdma  bool   // it needs a mock fabric, or -devices
	alone bool   // one worker talks to itself
}

var routes = []route{
	{tls: "self", alone: true},
	{tls: "posix"},
	{tls: "posix,cma"},
	{tls: "cma"},
	{tls: "cma,tcp"},
	{tls: "tcp"},
	{tls: "rc_v", rdma: true},
	{tls: "rc_x", rdma: true},
	{tls: "ud_v", rdma: true},
	{tls: "ud_x", rdma: true},
	{tls: "posix,cma,rc_x", rdma: true},
	{tls: "rc_v,tcp", rdma: true},
}

func routeOf(seed uint64) route { return routes[seed%uint64(len(routes))] }

func (r route) String() string { return r.tls }

// littleCredit is the least window of unexpected messages.
const (
	littleCredit         = "UCX_MAX_UNEXPECTED=256K"
	littleCreditMessages = 1024
)

// eagerLimits are variations that turn eager sends into rendezvous, so that they fill nothing.
var eagerLimits = [][]string{
	{littleCredit},
	{"UCX_RNDV_THRESH=0", "UCX_RNDV_THRESH=1K", "UCX_RNDV_THRESH=12K", "UCX_RNDV_THRESH=inf"},
}

// variations are settings of which a program gets some. Most make a queue short.
var variations = [][]string{
	{"UCX_ZCOPY_THRESH=1", "UCX_ZCOPY_THRESH=1K"},
	{"UCX_ATOMIC_MODE=cpu"},
	{"UCX_SHM_RING_SIZE=4K", "UCX_SHM_RING_SIZE=64K"},
	{"UCX_IB_TX_QUEUE_LEN=16"},
	{"UCX_IB_NUM_PATHS=2"},
	{"UCX_RC_TX_MAX_BUFS=4"},
	{"UCX_RC_FC_WND_SIZE=4"},
	{"UCX_UD_MAX_WINDOW=8"},
}

// setup is what stays the same throughout a program. Programs differ widely in it,
// because a fault that needs several rare things shows where those are common.
type setup struct {
	route
	// rough is set if the program gives calls up, closes what is in use, and breaks paths.
	// In the others, calls must succeed.
	rough bool
	// deadly is set if a rough one also closes workers, and has a peer timeout that a pause
	// can outlast. In the others, an endpoint ends only by being closed.
	deadly     bool
	rails      int  // of each of ibmock's hosts
	pausable   bool // the interfaces are wrapped, which hides their optional methods
	emulation  bool
	lossy      bool // the fabric has heavyLoss between the other faults too
	congestion congestion
	settings   []string
	weights    []int // of steps
	kinds      []bufferKind
}

func (s setup) String() string {
	return fmt.Sprintf("%s\nrough %v, deadly %v, rails %d, pausable %v, emulation %v, lossy %v, congestion: %s",
		strings.Join(s.settings, " "), s.rough, s.deadly, s.rails, s.pausable, s.emulation, s.lossy, s.congestion)
}

func (p *program) drawSetup() setup {
	s := setup{
		route: routeOf(p.seed), congestion: congestionOf(p.seed),
		rough: !p.oneIn(4), pausable: !p.oneIn(5), emulation: !p.oneIn(8),
	}
	s.lossy = s.rdma && p.oneIn(6) && *devices == ""
	s.deadly, s.rails = s.rough && p.oneIn(3), oneOf(p, 1, 2)
	timeout := longTimeout
	if s.deadly {
		timeout = oneOf(p, 300*time.Millisecond, time.Second, time.Second)
	}
	s.settings = []string{
		"UCX_TLS=" + s.tls, "UCX_TCP_NETDEVS=lo", "UCX_UD_TIMER_TICK=2ms",
		fmt.Sprintf("UCX_PEER_TIMEOUT=%dms", timeout.Milliseconds()),
	}
	if s.rdma && s.rails == 2 {
		s.settings = append(s.settings, "UCX_MAX_RMA_RAILS=2")
	}
	varied := variations
	switch s.congestion {
	case noCongestion:
		varied = slices.Concat(eagerLimits, variations)
	case fullQueue:
		s.pausable = true
	case noCredit:
		s.settings = append(s.settings, littleCredit)
	}
	for _, choices := range varied {
		if p.oneIn(3) {
			s.settings = append(s.settings, oneOf(p, choices...))
		}
	}
	for _, step := range steps {
		weight := step.weight * oneOf(p, 1, 2, 4)
		if step.rough && !s.rough {
			weight = 0
		}
		s.weights = append(s.weights, weight)
	}
	for range oneOf(p, 1, 2, 3, 8) {
		s.kinds = append(s.kinds, p.drawBufferKind())
	}
	return s
}

// host is one side of the program. It outlives the contexts and workers on it.
type host struct {
	name       string
	transports []uct.Transport
	settings   []string     // besides the program's
	mock       *ibmock.Host // nil without a fabric
	gate       *gate
	worker     *worker // the newest
}

func (p *program) open() {
	if p.rdma && *devices == "" {
		p.fabric = ibmock.NewFabric(ibmock.Options{Seed: p.seed, RealTimeouts: true})
		p.fabric.SetFaults(p.usualFaults())
	}
	if p.rdma && p.rough && !p.deadly {
		p.clock = new(clock)
	}
	description := oneOf(p, ibmock.RoCEHost(), ibmock.InfiniBandHost())
	if p.rails == 2 {
		addRail(&description)
	}
	p.addHost("a", description)
	if !p.alone {
		p.addHost("b", description)
	}
}

func (p *program) addHost(name string, description ibmock.Description) {
	h := &host{name: name, gate: new(gate), transports: []uct.Transport{sm.Self(), sm.Shm(), sm.CMA(), tcp.New()}}
	if *devices != "" {
		h.transports = append(h.transports, ucp.RDMATransport(nil))
		h.settings = []string{"UCX_NET_DEVICES=" + strings.Fields(*devices)[len(p.hosts)]}
	} else if p.rdma {
		add := p.fabric.AddPeer
		if len(p.hosts) == 0 {
			add = p.fabric.AddHost
		}
		h.mock = must(add(description))
		h.transports = append(h.transports, ucp.RDMATransport(h.mock))
	}
	if p.tls == "rc_v" && p.oneIn(3) {
		h.settings = append(h.settings, "UCX_RC_USE_SRQ=n")
	}
	if p.pausable {
		for i, t := range h.transports {
			h.transports[i] = pausableTransport{t, h.gate}
		}
	}
	p.hosts = append(p.hosts, h)
	p.newWorker(p.newProcess(h))
}

// options point to nothing that leads to p. A closed context stays reachable for as
// long as its Allocs are in quarantine, and would keep all of p's buffers.
func (p *program) options(h *host) ucp.Options {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message"})
	o := ucp.Options{
		AllowEmulation: p.emulation, Config: gtest.Env(slices.Concat(p.settings, h.settings)...), Transports: h.transports,
		Logger: zap.New(zapcore.NewCore(encoder, zapcore.AddSync(p.trace), zap.InfoLevel)),
	}
	if p.clock != nil {
		o.Clock = p.clock
	}
	return o
}

// must is for making the objects that a program cannot do without.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
