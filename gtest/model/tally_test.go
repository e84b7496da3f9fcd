package model_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

const (
	// allSteps is the event of a program that was not stopped by the clock.
	allSteps = "took all steps"
	// enoughPrograms is how many of those, on each route, make it all but certain that each
	// event has happened.
	enoughPrograms = 15
)

// These events must happen, so that the test cannot pass because everything fails.
var (
	// inAnyRun are calls that must succeed however few programs a loaded machine gets through.
	inAnyRun = []string{"Connect", "Import", "Put", "Get", "SendTag", "RecvTag"}
	// onEachRoute are calls that must succeed on every route.
	onEachRoute = []string{
		"Connect", "Import", "Put", "Get", "Atomic64", "PutBatch", "Flush", "posts",
		"SendTag", "SendActive", "RecvTag", "RecvActive", "Message.Read", "queue full",
	}
	// onAnyRoute are further calls, the protocols of ucp.Stats, and events.
	onAnyRoute = []string{
		"Dial", "Accept", "Listener.Close", "DialStream", "Listener.Streams", "Stream.CloseWrite", "second wait",
		"FetchAdd64", "Atomic32", "CompareSwap32", "CompareSwap64", "GetBatch", "Fence", "notice",
		"SendTagSync", "SendTagVector", "RecvTagVector", "ClaimTag", "ProbeTag", "Message.Close", "Stream.Write", "Stream.Read",
		"Endpoint.RecvTag", "Endpoint.RecvActive",
		"Shutdown", "Endpoint.Close", "Remote.Close", "Memory.Close", "Worker.Close", "Context.Close",
		"mapped_ops", "zero_copy_ops", "staged_ops", "registered_ops", "atomic_ops", "emulated_ops",
		"eager_ops", "rendezvous_ops", "resends",
		"blocking form", "Start form", "given up", "refused", "truncated", "closed in use", "pause", "packet faults", "out of credit", "drained",
		"fence between an atomic and a transfer", "receive of a given-up send",
		"port down of 1", "port down of 2", "broken queue pairs", "revoked", "survived a repair",
	}
)

// tally counts what has happened in all programs.
type tally struct {
	mu     sync.Mutex
	counts map[string]map[string]int // by event, then by route
}

func (t *tally) add(event, route string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]map[string]int{}
	}
	if t.counts[event] == nil {
		t.counts[event] = map[string]int{}
	}
	t.counts[event][route] += n
}

func (t *tally) sum(event string) (n int) {
	for _, count := range t.counts[event] {
		n += count
	}
	return n
}

// missing lists what should have happened in a run of this length, and has not.
func (t *tally) missing() (events []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	required := slices.Concat(inAnyRun, onAnyRoute)
	for _, r := range routes {
		if t.counts[allSteps][r.tls] < enoughPrograms {
			required = inAnyRun
			continue
		}
		for _, event := range onEachRoute {
			if t.counts[event][r.tls] == 0 {
				events = append(events, event+" on "+r.tls)
			}
		}
	}
	for _, event := range required {
		if t.sum(event) == 0 {
			events = append(events, event)
		}
	}
	return events
}

// missingOnDevices is for a run with -devices, which has fewer routes and no packet faults.
func (t *tally) missingOnDevices() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(onEachRoute), func(event string) bool { return t.sum(event) > 0 })
}

// String gives the sums, and in brackets the route that has the least.
func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var parts []string
	for _, event := range slices.Sorted(maps.Keys(t.counts)) {
		part := fmt.Sprint(event, " ", t.sum(event))
		if event == allSteps || slices.Contains(onEachRoute, event) {
			least := slices.MinFunc(routes, func(a, b route) int { return t.counts[event][a.tls] - t.counts[event][b.tls] })
			part += fmt.Sprintf(" (%d on %v)", t.counts[event][least.tls], least)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
