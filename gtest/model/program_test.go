package model_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
)

const (
	stepsPerProgram = 300
	bytesPerProgram = 10 << 20
	// hang is how long anything may take, on a loaded machine with the race detector.
	hang = 30 * time.Second
	// stall is how long a program may stand still before it is suspected of that.
	stall = 5 * time.Second
	// programLabel marks a program's goroutines in a profile.
	programLabel = "program"
)

// step is one kind of thing that a program does. It does nothing if it finds
// nothing to act on.
type step struct {
	do     func(*program)
	weight int
	rough  bool // it can make other calls fail
	bursts bool // it may be repeated at once, to fill queues
}

var steps = []step{
	{do: (*program).connect, weight: 2},
	{do: (*program).dial, weight: 1},
	{do: (*program).dialStream, weight: 1},
	{do: (*program).importMemory, weight: 6},
	{do: (*program).transfer, weight: 30, bursts: true},
	{do: (*program).batch, weight: 8},
	{do: (*program).atomic, weight: 12, bursts: true},
	{do: (*program).postAndFlush, weight: 8},
	{do: (*program).flush, weight: 4},
	{do: (*program).send, weight: 36, bursts: true},
	{do: (*program).receiveSent, weight: 36},
	{do: (*program).receiveAhead, weight: 12},
	{do: (*program).receiveAny, weight: 6},
	{do: (*program).readClaimed, weight: 16},
	{do: (*program).probe, weight: 4},
	{do: (*program).cancelUnmatched, weight: 2},
	{do: (*program).writeStream, weight: 5},
	{do: (*program).readStream, weight: 5},
	{do: (*program).waitForOne, weight: 50},
	{do: (*program).waitAgain, weight: 2},
	{do: (*program).inspect, weight: 2},
	{do: (*program).shutdown, weight: 1},
	{do: (*program).disturb, weight: 8},
	{do: (*program).heal, weight: 10},
	{do: (*program).giveUpOne, weight: 14, rough: true},
	{do: (*program).interrupt, weight: 6, rough: true},
	{do: (*program).receiveGivenUp, weight: 5, rough: true},
	{do: (*program).closeMemory, weight: 4, rough: true},
	{do: (*program).closeOther, weight: 3, rough: true},
	{do: (*program).revoke, weight: 2, rough: true},
	{do: (*program).breakPath, weight: 3, rough: true},
}

// moment orders a program's events.
type moment int

// never is the moment of what has not happened yet.
const never moment = math.MaxInt

// program is one run of random steps, and all that it knows of the library's state.
type program struct {
	setup
	id     uint64 // counts the programs of this run
	seed   uint64
	trace  *trace
	total  *tally
	fabric *ibmock.Fabric // nil off RDMA, and with -devices
	clock  *clock         // nil for the system's

	advanced atomic.Pointer[time.Time]
	failed   atomic.Bool
	failure  chan *failure

	// mu guards what follows. The program holds it except while it sleeps, and a call
	// takes it when it returns.
	mu         sync.Mutex
	random     *rand.Rand
	last       moment
	returns    chan struct{} // is signalled when a call returns
	draining   bool
	disturbed  bool
	congested  bool
	closingAll bool // the last step has begun, which can make any call fail
	// pathsBroken is set once a port or a queue pair has failed. down has the ports that still are.
	pathsBroken bool
	down        []rail

	hosts     []*host
	processes []*process
	workers   []*worker
	endpoints []*endpoint
	remotes   []*remote
	accepted  map[*ucp.Endpoint]bool
	pending   []*call
	waited    []*call // those whose request is used up

	buffers    []*buffer
	allocated  int   // bytes of buffers
	thresholds []int // the sizes that are worth trying
	burstSize  int   // the size of all buffers during a burst, else 0

	messages []*message // by id
	receives []*receive
	claims   []*claim
}

func newProgram(id, seed uint64, total *tally) *program {
	p := &program{
		id: id, seed: seed, total: total, trace: &trace{began: time.Now()}, accepted: map[*ucp.Endpoint]bool{},
		random: rand.New(rand.NewPCG(seed, 0)), returns: make(chan struct{}, 1), failure: make(chan *failure, 1),
	}
	p.setup = p.drawSetup()
	p.thresholds = fixedThresholds()
	return p
}

// run takes steps until they are used up or over says so, and then ends the program.
// It returns as soon as there is a failure, after which nothing may be expected to close.
// From the cutoff on it waits only for a program that has stalled, as that may be a hang.
func (p *program) run(over func() bool, cutoff time.Time) *failure {
	ended := make(chan struct{})
	labels := pprof.Labels("seed", fmt.Sprint(p.seed), programLabel, fmt.Sprint(p.id))
	p.advance()
	go pprof.Do(context.Background(), labels, func(context.Context) {
		defer p.failOnPanic()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.takeSteps(over)
		p.finish()
		if p.failed.Load() {
			p.abandon()
		}
		close(ended)
	})
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case f := <-p.failure:
			return f
		case <-ended:
			if p.failed.Load() {
				return <-p.failure
			}
			return nil
		case <-ticker.C:
		}
		switch stalled := time.Since(*p.advanced.Load()); {
		case stalled > 2*hang: // a call that must not block holds p.mu, so the program cannot notice that itself
			p.fail("the program does not end", nil, func(f *failure) { f.goroutines = p.goroutines() })
		case stalled < stall && time.Now().After(cutoff) && !p.failed.Load():
			p.count("cut off")
			return nil
		}
	}
}

// advance notes that the program has come closer to its end.
func (p *program) advance() {
	now := time.Now()
	p.advanced.Store(&now)
}

func (p *program) takeSteps(over func() bool) {
	p.open()
	for i := uint64(1); i <= stepsPerProgram && p.allocated < bytesPerProgram; i++ {
		if p.failed.Load() || over() {
			return
		}
		// A step's choices do not depend on how many the earlier ones made.
		p.random = rand.New(rand.NewPCG(p.seed, i))
		p.step()
		p.advance()
	}
	p.count(allSteps)
}

func (p *program) step() {
	p.checkSurvival()
	p.stayConnected()
	if p.oneIn(20) {
		p.congest()
	}
	s := steps[p.weighted(p.weights)]
	if s.bursts && p.oneIn(40) {
		p.burst(s)
	} else {
		s.do(p)
	}
	if p.oneIn(4) {
		p.sleepUntil(p.upTo(time.Millisecond), func() bool { return false })
	}
}

// burst repeats a step with one size, until a window, a ring or a socket may be full.
func (p *program) burst(s step) {
	p.burstSize = max(p.size(), 1)
	for range min(80, 3<<20/p.burstSize) {
		s.do(p)
	}
	p.burstSize = 0
}

// sleepUntil lets calls return until done holds, the limit has passed or the program has failed.
func (p *program) sleepUntil(limit time.Duration, done func() bool) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for expired := false; !expired && !done() && !p.failed.Load(); {
		p.mu.Unlock()
		select {
		case <-p.returns:
		case <-timer.C:
			expired = true
		}
		p.mu.Lock()
	}
	return done()
}

// wake has sleepUntil look again.
func (p *program) wake() {
	select {
	case p.returns <- struct{}{}:
	default:
	}
}

func (p *program) now() moment {
	p.last++
	return p.last
}

func (p *program) count(event string) { p.total.add(event, p.tls, 1) }
