package ucp

import "iter"

// Gauges is a snapshot of figures that rise and fall. Later releases may add fields.
type Gauges struct {
	// Endpoints is the number of [Worker.Endpoints].
	Endpoints uint64 `json:"endpoints"`
	// EndpointsByTransport divides those by the transport that carries their messages. It has an
	// entry for each transport of the worker.
	EndpointsByTransport map[string]uint64 `json:"endpoints_by_transport"`
	// UnexpectedBytes is what the worker holds of messages that no receive has taken, those of
	// closed endpoints included. The payload of a rendezvous stays with its sender.
	UnexpectedBytes uint64 `json:"unexpected_bytes"`
	// RegisteredBytes is the size of every open [Memory] of the context, and so the same for all
	// its workers.
	RegisteredBytes uint64 `json:"registered_bytes"`
}

// All yields each gauge but EndpointsByTransport under a name such as "unexpected_bytes", always
// in the same order.
func (g Gauges) All() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		_ = yield("endpoints", g.Endpoints) && yield("unexpected_bytes", g.UnexpectedBytes) && yield("registered_bytes", g.RegisteredBytes)
	}
}

// Gauges takes time in proportion to the open endpoints and regions.
func (w *Worker) Gauges() Gauges {
	g := Gauges{
		EndpointsByTransport: w.node.Core.EndpointsByTransport(),
		UnexpectedBytes:      w.messages.UnexpectedBytes(),
		RegisteredBytes:      w.node.Core.Memory.Bytes(),
	}
	for _, count := range g.EndpointsByTransport {
		g.Endpoints += count
	}
	return g
}
