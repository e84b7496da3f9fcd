package ucp

import (
	"iter"

	"github.com/ucxgo/ucxgo/ucp/internal/stats"
)

// Traffic is a number of operations, and the bytes of their payloads.
type Traffic struct {
	Ops   uint64 `json:"ops"`
	Bytes uint64 `json:"bytes"`
}

// Stats is a snapshot of counters, which only ever rise. An operation counts when
// its bytes begin to move, and each block of a batch counts as one. Later releases
// may add fields.
type Stats struct {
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
	// Repairs counts the times that an endpoint has gone on over new connections.
	Repairs uint64 `json:"repairs"`
	// Rejected counts the connections that the worker and its listeners have turned away.
	Rejected uint64 `json:"rejected"`
	// Discarded is the messages of closed endpoints that the program did not receive,
	// and that had to make room for new peers. They belong to no endpoint.
	Discarded Traffic `json:"discarded"`
}

func statsOf(c stats.Counters) Stats {
	of := func(kind stats.Kind) Traffic { return Traffic(c.Traffic[kind]) }
	return Stats{
		Mapped: of(stats.Mapped), ZeroCopy: of(stats.ZeroCopy), Staged: of(stats.Staged), Registered: of(stats.Registered),
		Atomic: of(stats.Atomic), Emulated: of(stats.Emulated),
		Eager: of(stats.Eager), Rendezvous: of(stats.Rendezvous), Stream: of(stats.Stream),
		Received: of(stats.Received), Discarded: of(stats.Discarded),
		Resends: c.Resends, DroppedGIDs: c.DroppedGIDs, Errors: c.Errors, FailedEndpoints: c.FailedEndpoints, Repairs: c.Repairs,
		Rejected: c.Rejected,
	}
}

// All yields each counter under a name such as "mapped_bytes", always in the same order.
func (s Stats) All() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		traffic := func(name string, t Traffic) bool { return yield(name+"_ops", t.Ops) && yield(name+"_bytes", t.Bytes) }
		_ = traffic("mapped", s.Mapped) && traffic("zero_copy", s.ZeroCopy) && traffic("staged", s.Staged) &&
			traffic("registered", s.Registered) && traffic("atomic", s.Atomic) && traffic("emulated", s.Emulated) &&
			traffic("eager", s.Eager) && traffic("rendezvous", s.Rendezvous) && traffic("stream", s.Stream) &&
			traffic("received", s.Received) && yield("resends", s.Resends) && yield("dropped_gids", s.DroppedGIDs) &&
			yield("errors", s.Errors) && yield("failed_endpoints", s.FailedEndpoints) && traffic("discarded", s.Discarded) &&
			yield("repairs", s.Repairs) && yield("rejected", s.Rejected)
	}
}

// Stats returns the endpoint's counters, also after it has ended.
func (e *Endpoint) Stats() Stats { return statsOf(e.core().Stats()) }

// Stats returns the sum over all endpoints that the worker has had, and what
// belongs to none. It takes the worker's lock for a time in proportion to those
// that are open.
func (w *Worker) Stats() Stats { return statsOf(w.node.Core.Stats()) }

// TransportCounters returns all that the transports count, by names such as
// "ud_verbs/mlx5_0:1/rx_duplicates".
func (w *Worker) TransportCounters() map[string]uint64 { return w.node.Core.TransportCounters() }

// TransportTraffic counts the bytes of payload that one transport has carried. Later
// releases may add fields.
type TransportTraffic struct {
	// These are of eager messages, streams, and those parts of rendezvous that travel as messages.
	SentBytes     uint64 `json:"sent_bytes"`
	ReceivedBytes uint64 `json:"received_bytes"`
	// RMABytes is of the puts, gets and atomics that this side has started, emulated or not, and
	// of those by which it has moved parts of rendezvous.
	RMABytes uint64 `json:"rma_bytes"`
}

// All is as [Stats.All].
func (t TransportTraffic) All() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		_ = yield("sent_bytes", t.SentBytes) && yield("received_bytes", t.ReceivedBytes) && yield("rma_bytes", t.RMABytes)
	}
}

// TrafficByTransport returns counters for each of the worker's transports, by names such as "shm"
// and "tcp". Like [Worker.Stats], they only rise, and cover all endpoints that it has had.
func (w *Worker) TrafficByTransport() map[string]TransportTraffic {
	all := map[string]TransportTraffic{}
	for name, b := range w.node.Core.TrafficByTransport() {
		all[name] = TransportTraffic{SentBytes: b.Sent, ReceivedBytes: b.Received, RMABytes: b.RMA}
	}
	return all
}
