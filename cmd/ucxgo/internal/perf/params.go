// Package perf measures ucp the way that ucx_perftest measures UCX.
//
// A client and a server agree on a run over a control connection, exchange
// worker addresses and keys, and then play rounds: a few to warm up, and one
// that the client times. A [Test] is what each of them does in a round.
//
// The files named ucx play the same tests with ucx_perftest itself, by its protocol.
package perf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/ucp"
)

// Test is one of ucx_perftest's UCP tests.
type Test struct {
	Name    string
	Summary string
	Window  int // the default number of outstanding operations

	op       ucp.Op
	column   string // what the table calls the time of an iteration
	pingPong bool   // an iteration is two messages, and counts as such
	// prepare returns what a side does in each round.
	prepare func(*side) round
	carrier carrier
}

// A round runs n iterations.
type round func(n uint64) error

// Tests lists the tests.
func Tests() []Test {
	const latency, overhead = "latency", "overhead"
	return []Test{
		{"tag_lat", "tagged message latency: half of a round trip", 1, 0, latency, true, prepareMessages, tagged},
		{"tag_bw", "tagged message bandwidth", 32, 0, overhead, false, prepareMessages, tagged},
		{"tag_sync_lat", "tag_lat with synchronous sends", 1, 0, latency, true, prepareMessages, taggedSync},
		{"tag_sync_bw", "tag_bw with synchronous sends", 32, 0, overhead, false, prepareMessages, taggedSync},
		{"ucp_am_lat", "active message latency", 1, 0, latency, true, prepareMessages, active},
		{"ucp_am_bw", "active message bandwidth", 32, 0, overhead, false, prepareMessages, active},
		{"stream_lat", "stream latency", 1, 0, latency, true, prepareMessages, streamed},
		{"stream_bw", "stream bandwidth", 1, 0, overhead, false, prepareMessages, streamed},
		{"ucp_put_lat", "put latency: half of a round trip", 1, ucp.OpPut, latency, true, preparePingPong, noMessages},
		{"ucp_put_bw", "put bandwidth", 32, ucp.OpPut, overhead, false, prepareStream, noMessages},
		{"ucp_get", "get latency and bandwidth", 1, ucp.OpGet, latency, false, prepareStream, noMessages},
		{"ucp_add", "atomic add rate", 1, ucp.OpAdd, overhead, false, prepareAtomic, noMessages},
		{"ucp_fadd", "atomic fetch-and-add latency", 1, ucp.OpAdd, latency, false, prepareAtomic, noMessages},
		{"ucp_swap", "atomic swap latency", 1, ucp.OpSwap, latency, false, prepareAtomic, noMessages},
		{"ucp_cswap", "atomic compare-and-swap latency", 1, ucp.OpCompareSwap, latency, false, prepareAtomic, noMessages},
	}
}

// Messages reports whether t sends messages, which are never emulated.
func (t *Test) Messages() bool { return t.carrier != noMessages }

func (t *Test) atomic() bool {
	return slices.Contains([]ucp.Op{ucp.OpAdd, ucp.OpSwap, ucp.OpCompareSwap}, t.op)
}

// The kinds of memory.
const (
	MemoryAlloc = "alloc" // from [ucp.Context.Alloc]
	MemoryHeap  = "heap"  // registered Go slices
)

// spinPolicies names the values of --spin. A client that has no such flag sends none.
var spinPolicies = map[string]ucp.SpinPolicy{"": ucp.SpinAuto, "auto": ucp.SpinAuto, "always": ucp.SpinAlways, "never": ucp.SpinNever}

const (
	maxWindow = 1 << 16
	maxHeader = 32 << 10
	// maxBatchBytes bounds the payloads that a verified run has in flight, each
	// of which needs a place of its own.
	maxBatchBytes = 16 << 20
)

// Params define a run. The client sends them to the server.
type Params struct {
	Test       string
	Size       uint64 // bytes
	Iterations uint64
	Warmup     uint64 // iterations at most
	Window     uint64 // 0 for the test's default
	Threads    uint64 // goroutines on each side; 0 means 1
	Memory     string
	Spin       string // of both workers
	Verify     bool
	ZeroCopy   bool
	Post       bool // puts have no requests

	Header     uint64 // bytes of an active message's
	Wildcard   bool   // in the receives of tags
	Unexpected bool   // a tagged message is claimed, and then read
	More       bool   // the client will ask for another run

	// UCX is set if the other side is ucx_perftest. UCXFlags then adds flags that only it needs.
	UCX      bool        `json:"-"`
	UCXFlags cperf.Flags `json:"-"`
}

// Check reports what is wrong with p, in terms of the command's flags.
func (p *Params) Check() error {
	_, err := p.test()
	return err
}

// test checks p and returns its test.
func (p *Params) test() (Test, error) {
	var names []string
	for _, t := range Tests() {
		if t.Name == p.Test {
			return t, p.checkFor(&t)
		}
		names = append(names, t.Name)
	}
	choose := "choose one with -t: " + strings.Join(names, ", ")
	if p.Test == "" {
		return Test{}, errors.New("no test given; " + choose)
	}
	return Test{}, fmt.Errorf("unknown test %.40q; %s", p.Test, choose)
}

func (p *Params) checkFor(t *Test) error {
	switch {
	case t.atomic() && p.Size != 4 && p.Size != 8:
		return fmt.Errorf("%s works on 4 or 8 bytes, not -s %d", t.Name, p.Size)
	case p.Size == 0:
		return errors.New("-s must be at least 1")
	case p.Iterations == 0:
		return errors.New("-n must be at least 1")
	case p.Window > maxWindow:
		return fmt.Errorf("-O must be at most %d", maxWindow)
	case p.Post && (t.op != ucp.OpPut || t.pingPong || t.carrier != noMessages || p.Verify || p.Size > ucp.MaxPost):
		return fmt.Errorf("--post is for ucp_put_bw with up to %d bytes, and without --verify", ucp.MaxPost)
	case p.Header > maxHeader:
		return fmt.Errorf("-H must be at most %d", maxHeader)
	case p.Memory != MemoryAlloc && p.Memory != MemoryHeap:
		return fmt.Errorf("--memory must be %s or %s, not %.40q", MemoryAlloc, MemoryHeap, p.Memory)
	}
	if _, ok := spinPolicies[p.Spin]; !ok {
		return fmt.Errorf("--spin must be auto, always or never, not %.40q", p.Spin)
	}
	if err := checkFits(p.Size); err != nil {
		return err
	}
	return cmp.Or(p.checkUCX(), p.checkThreads(t))
}

// window returns the number of operations that t keeps outstanding.
func (p *Params) window(t *Test) int {
	window := uint64(t.Window)
	if p.Window != 0 && !t.pingPong {
		window = p.Window
	}
	if p.Verify {
		window = min(window, max(1, maxBatchBytes/p.Size))
	}
	return int(window)
}
