package core

import (
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/uct"
)

type endpointCounters struct {
	traffic          [stats.EndpointKinds]stats.Traffic
	resends, repairs uint64 // the resends are those of closed lanes
	failed           bool
	// The message lane has carried what traffic counts beyond these bytes. They may wrap around.
	sentElsewhere, receivedElsewhere uint64
	rma                              *RMATraffic
}

// Traffic returns the endpoint's counter for a kind of traffic. RMA counts in [Lane.RMATraffic].
func (e *Endpoint) Traffic(kind stats.Kind) *stats.Traffic { return &e.counters.traffic[kind] }

// Hide keeps an endpoint out of the worker's counters, or undoes that. It is for a
// connection that has not been admitted, and for one that the library uses itself.
func (e *Endpoint) Hide(hidden bool) { e.hidden = hidden }

// traffic is the endpoint's share of the worker's counters. It has no errors or resends:
// the worker and its interfaces count those themselves.
func (e *Endpoint) traffic() (c stats.Counters) {
	if e.hidden {
		return c
	}
	copy(c.Traffic[:], e.counters.traffic[:])
	for t := e.counters.rma; t != nil; t = t.next {
		for kind, traffic := range t.totals() {
			c.Traffic[kind].Add(traffic)
		}
	}
	c.Repairs = e.counters.repairs
	if e.counters.failed {
		c.FailedEndpoints = 1
	}
	return c
}

// Stats returns the endpoint's counters, also after it has ended. It takes the lock.
func (e *Endpoint) Stats() stats.Counters {
	e.worker.Lock()
	defer e.worker.UnlockUnchanged()
	c := e.traffic()
	c.Resends, c.Errors = e.counters.resends, e.errors.Load()
	for l := range e.OpenLanes() {
		c.Resends += l.resends()
	}
	return c
}

func (l *Lane) resends() uint64 {
	var c stats.Counters
	if counted, ok := l.conn.(uct.Counted); ok {
		c.AddTransport(counted)
	}
	return c.Resends
}

// Stats returns the sum over all endpoints that the worker has had. It takes the lock.
func (w *Worker) Stats() stats.Counters {
	w.Lock()
	defer w.UnlockUnchanged()
	c := w.Counters
	c.Errors, c.Rejected = w.errors.Load(), w.rejected.Load()
	for _, e := range w.endpoints {
		c.Add(e.traffic())
	}
	for _, iface := range w.Ifaces {
		if counted, ok := iface.Interface.(uct.Counted); ok {
			c.AddTransport(counted)
		}
	}
	return c
}

// TransportCounters returns all that the interfaces count, by name. It takes the lock.
func (w *Worker) TransportCounters() map[string]uint64 {
	w.Lock()
	defer w.UnlockUnchanged()
	all := map[string]uint64{}
	for _, iface := range w.Ifaces {
		if counted, ok := iface.Interface.(uct.Counted); ok {
			for _, c := range counted.Counters() {
				all[iface.String()+"/"+c.Name] = c.Value
			}
		}
	}
	return all
}
