package core

import (
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/uct"
)

// Traffic returns the endpoint's counter for a kind of traffic.
func (e *Endpoint) Traffic(kind stats.Kind) *stats.Traffic { return &e.counters.Traffic[kind] }

// LockFreeTraffic returns the counter for accesses to mappings that take no lock.
func (e *Endpoint) LockFreeTraffic() *word.Tally {
	if e.lockFree == nil {
		e.lockFree = new(word.Tally)
	}
	return e.lockFree
}

// Hide keeps an endpoint out of the worker's counters, or undoes that. It is for a
// connection that has not been admitted, and for one that the library uses itself.
func (e *Endpoint) Hide(hidden bool) { e.hidden = hidden }

// traffic is the endpoint's share of the worker's counters. It has no errors or resends:
// the worker and its interfaces count those themselves.
func (e *Endpoint) traffic() (c stats.Counters) {
	if e.hidden {
		return c
	}
	c.Traffic, c.FailedEndpoints, c.Repairs = e.counters.Traffic, e.counters.FailedEndpoints, e.counters.Repairs
	if e.lockFree != nil {
		ops, bytes := e.lockFree.Totals()
		c.Traffic[stats.Mapped].Add(stats.Traffic{Ops: ops, Bytes: bytes})
	}
	return c
}

// Stats returns the endpoint's counters, also after it has ended. It takes the lock.
func (e *Endpoint) Stats() stats.Counters {
	e.worker.Lock()
	defer e.worker.UnlockUnchanged()
	c := e.traffic()
	c.Resends, c.Errors = e.counters.Resends, e.errors.Load()
	for l := range e.OpenLanes() {
		l.addCounters(&c)
	}
	return c
}

func (l *Lane) addCounters(c *stats.Counters) {
	if counted, ok := l.conn.(uct.Counted); ok {
		c.AddTransport(counted)
	}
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
