package ucp

import (
	"iter"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/uct"
)

// Traffic is a number of operations, and the bytes of their payloads.
type Traffic struct {
	Ops   uint64 `json:"ops"`
	Bytes uint64 `json:"bytes"`
}

func (t *Traffic) add(size int) { t.Ops, t.Bytes = t.Ops+1, t.Bytes+uint64(size) }

// Stats is a snapshot of counters, which only ever rise. An operation counts when
// its bytes begin to move, and each block of a batch counts as one. Later releases
// may add fields.
type Stats struct { //nolint:recvcheck // All must work on a result, and the rest fill one in
	// The puts, gets and atomics that this side has started, by protocol.
	Mapped     Traffic `json:"mapped"`     // by the CPU, on a mapping of the region
	ZeroCopy   Traffic `json:"zero_copy"`  // by a transport, on the caller's buffer
	Staged     Traffic `json:"staged"`     // by a transport, on a copy of at most 8 KiB
	Registered Traffic `json:"registered"` // as ZeroCopy, with the buffer registered meanwhile
	Atomic     Traffic `json:"atomic"`     // by a transport
	Emulated   Traffic `json:"emulated"`   // by the target's software

	// The messages that it has sent, by protocol, and its writes to streams.
	Eager      Traffic `json:"eager"`
	Rendezvous Traffic `json:"rendezvous"`
	Stream     Traffic `json:"stream"`
	// Received is the messages that have come, matched or not, and the pieces of streams.
	Received Traffic `json:"received"`

	// Resends counts packets that a transport sent again. Those of an adapter or
	// the kernel do not show.
	Resends uint64 `json:"resends"`
	// DroppedGIDs counts packets that were dropped because they were for a GID that
	// is not the port's. They belong to no endpoint.
	DroppedGIDs uint64 `json:"dropped_gids"`
	// Errors counts the operations that were refused, failed or were given up. It leaves
	// out closing, accepting, and a stream read that a deadline or its own Close ends.
	Errors uint64 `json:"errors"`
	// FailedEndpoints counts those that ended without being closed by either side.
	// A connection that we never admitted is no endpoint.
	FailedEndpoints uint64 `json:"failed_endpoints"`
	// Discarded is the messages of closed endpoints that the program did not receive,
	// and that had to make room for new peers. They belong to no endpoint.
	Discarded Traffic `json:"discarded"`
}

// All yields each counter under a name such as "mapped_bytes", always in the same order.
func (s Stats) All() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for i, counter := range s.counters() {
			if !yield(statNames[i], *counter) {
				return
			}
		}
	}
}

var statNames = [...]string{
	"mapped_ops", "mapped_bytes", "zero_copy_ops", "zero_copy_bytes", "staged_ops", "staged_bytes",
	"registered_ops", "registered_bytes", "atomic_ops", "atomic_bytes", "emulated_ops", "emulated_bytes",
	"eager_ops", "eager_bytes", "rendezvous_ops", "rendezvous_bytes", "stream_ops", "stream_bytes",
	"received_ops", "received_bytes", "resends", "dropped_gids", "errors", "failed_endpoints",
	"discarded_ops", "discarded_bytes",
}

func (s *Stats) counters() [len(statNames)]*uint64 {
	return [...]*uint64{
		&s.Mapped.Ops, &s.Mapped.Bytes, &s.ZeroCopy.Ops, &s.ZeroCopy.Bytes, &s.Staged.Ops, &s.Staged.Bytes,
		&s.Registered.Ops, &s.Registered.Bytes, &s.Atomic.Ops, &s.Atomic.Bytes, &s.Emulated.Ops, &s.Emulated.Bytes,
		&s.Eager.Ops, &s.Eager.Bytes, &s.Rendezvous.Ops, &s.Rendezvous.Bytes, &s.Stream.Ops, &s.Stream.Bytes,
		&s.Received.Ops, &s.Received.Bytes, &s.Resends, &s.DroppedGIDs, &s.Errors, &s.FailedEndpoints,
		&s.Discarded.Ops, &s.Discarded.Bytes,
	}
}

func (s *Stats) add(other Stats) {
	theirs := other.counters()
	for i, counter := range s.counters() {
		*counter += *theirs[i]
	}
}

// rma returns the counter of a put, get or atomic.
func (s *Stats) rma(p proto.Protocol) *Traffic {
	return [...]*Traffic{
		proto.Mapped: &s.Mapped, proto.ZeroCopy: &s.ZeroCopy, proto.Staged: &s.Staged,
		proto.Registered: &s.Registered, proto.NativeAtomic: &s.Atomic, proto.Emulated: &s.Emulated,
	}[p]
}

// addTransport adds what an interface or a transport's endpoint has counted.
func (s *Stats) addTransport(counted uct.Counted) {
	for _, c := range counted.Counters() {
		switch c.Name {
		case uct.CounterResends:
			s.Resends += c.Value
		case uct.CounterDroppedGIDs:
			s.DroppedGIDs += c.Value
		}
	}
}

// tally is an endpoint's counters.
type tally struct {
	stats Stats // under the worker's lock
	// unlocked counts the accesses to mappings that take no lock. It is made before
	// the first mapping is in use.
	unlocked *word.Tally
	errors   atomic.Uint64
	// internal is set on the endpoint of the [loopback], whose work is no caller's.
	internal bool
}

func (e *Endpoint) countError() {
	if !e.internal {
		e.errors.Add(1)
		e.worker.errors.Add(1)
	}
}

// traffic is the endpoint's share of the worker's counters. It has no errors or resends:
// the worker and its interfaces count those themselves.
func (e *Endpoint) traffic() Stats {
	if e.internal {
		return Stats{}
	}
	s := e.stats
	if s.Resends = 0; e.unlocked != nil {
		ops, bytes := e.unlocked.Totals()
		s.Mapped = Traffic{s.Mapped.Ops + ops, s.Mapped.Bytes + bytes}
	}
	return s
}

// Stats returns the endpoint's counters, also after it has ended.
func (e *Endpoint) Stats() Stats {
	e.worker.mu.Lock()
	defer e.worker.mu.Unlock()
	s := e.traffic()
	s.Resends, s.Errors = e.stats.Resends, e.errors.Load()
	for _, l := range e.lanes {
		l.addCounters(&s)
	}
	return s
}

func (l *lane) addCounters(s *Stats) {
	if l == nil {
		return
	}
	if counted, ok := l.conn.(uct.Counted); ok {
		s.addTransport(counted)
	}
}

// Stats returns the sum over all endpoints that the worker has had, and what
// belongs to none. It takes the worker's lock for a time in proportion to those
// that are open.
func (w *Worker) Stats() Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.ended
	s.Errors = w.errors.Load()
	for _, e := range w.endpoints {
		s.add(e.traffic())
	}
	for _, l := range w.locals {
		if counted, ok := l.Interface.(uct.Counted); ok {
			s.addTransport(counted)
		}
	}
	return s
}

// TransportCounters returns all that the transports count, by names such as
// "ud_verbs/mlx5_0:1/rx_duplicates".
func (w *Worker) TransportCounters() map[string]uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := map[string]uint64{}
	for _, l := range w.locals {
		if counted, ok := l.Interface.(uct.Counted); ok {
			for _, c := range counted.Counters() {
				all[l.String()+"/"+c.Name] = c.Value
			}
		}
	}
	return all
}
