package core

import (
	"maps"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
)

// Traffic by transport adds no counting to an eager message, a stream, a put or a get. An
// endpoint keeps its RMA counters apart for each transport, and its message counters are
// attributed to the message lane when that is replaced or a snapshot is taken.

// RMATraffic counts what an endpoint has started on one transport. It outlasts the lanes.
type RMATraffic struct {
	ByProtocol [stats.RMAKinds]stats.Traffic
	// Parts is the gets and puts that move the payloads of rendezvous.
	Parts stats.Traffic

	lockFree  *word.Tally
	transport string
	next      *RMATraffic
}

// RMATraffic returns the endpoint's counters for the lane's transport.
func (l *Lane) RMATraffic() *RMATraffic {
	if l.rmaTraffic == nil {
		l.rmaTraffic = l.findRMATraffic()
	}
	return l.rmaTraffic
}

func (l *Lane) findRMATraffic() *RMATraffic {
	c := &l.endpoint.counters
	for t := c.rma; t != nil; t = t.next {
		if t.transport == l.Iface.Name {
			return t
		}
	}
	c.rma = &RMATraffic{transport: l.Iface.Name, next: c.rma}
	return c.rma
}

// LockFree returns the counter for accesses to mappings that take no lock.
func (t *RMATraffic) LockFree() *word.Tally {
	if t.lockFree == nil {
		t.lockFree = new(word.Tally)
	}
	return t.lockFree
}

func (t *RMATraffic) totals() [stats.RMAKinds]stats.Traffic {
	all := t.ByProtocol
	if t.lockFree != nil {
		ops, bytes := t.lockFree.Totals()
		all[stats.Mapped].Add(stats.Traffic{Ops: ops, Bytes: bytes})
	}
	return all
}

// CountAnnounced follows an RTS, whose payload counts as received although the message lane
// has not carried it.
func (e *Endpoint) CountAnnounced(bytes uint64) { e.counters.receivedElsewhere += bytes }

// CountDataSent counts a piece of a rendezvous's payload that has left as a message.
func (e *Endpoint) CountDataSent(bytes int) { e.counters.sentElsewhere -= uint64(bytes) }

// CountDataReceived counts such a piece that has come.
func (e *Endpoint) CountDataReceived(bytes int) { e.counters.receivedElsewhere -= uint64(bytes) }

// addMessagesTo adds what the message lane has carried, and returns that. During a handshake
// that lane is not final, so the bytes wait.
func (e *Endpoint) addMessagesTo(all stats.ByTransport) (carried stats.Bytes) {
	if c := &e.counters; e.wiredUp && !e.hidden {
		carried.Sent = c.traffic[stats.Eager].Bytes + c.traffic[stats.Stream].Bytes - c.sentElsewhere
		carried.Received = c.traffic[stats.Received].Bytes - c.receivedElsewhere
		all.Add(e.messages.Iface.Name, carried)
	}
	return carried
}

// attributeMessages comes before the message lane is replaced.
func (e *Endpoint) attributeMessages() {
	carried := e.addMessagesTo(e.worker.byTransport)
	e.counters.sentElsewhere += carried.Sent
	e.counters.receivedElsewhere += carried.Received
}

func (e *Endpoint) addTrafficTo(all stats.ByTransport) {
	e.addMessagesTo(all)
	for t := e.counters.rma; t != nil && !e.hidden; t = t.next {
		bytes := t.Parts.Bytes
		for _, traffic := range t.totals() {
			bytes += traffic.Bytes
		}
		all.Add(t.transport, stats.Bytes{RMA: bytes})
	}
}

// TrafficByTransport returns the sum over all endpoints that the worker has had. It takes the lock.
func (w *Worker) TrafficByTransport() stats.ByTransport {
	w.Lock()
	defer w.UnlockUnchanged()
	all := maps.Clone(w.byTransport)
	for _, iface := range w.Ifaces {
		all.Add(iface.Name, stats.Bytes{})
	}
	for _, e := range w.endpoints {
		e.addTrafficTo(all)
	}
	return all
}

// EndpointsByTransport counts the open endpoints by their message lanes. It takes the lock.
func (w *Worker) EndpointsByTransport() map[string]uint64 {
	w.Lock()
	defer w.UnlockUnchanged()
	all := map[string]uint64{}
	for _, iface := range w.Ifaces {
		all[iface.Name] = 0
	}
	for e := range w.Endpoints() {
		if e.wiredUp {
			all[e.messages.Iface.Name]++
		}
	}
	return all
}
