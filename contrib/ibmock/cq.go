package ibmock

import (
	"sync/atomic"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

type completionQueue struct {
	object
	capacity int
	notify   func()
	entries  fifo[completion]
	news     atomic.Bool // Poll has something to say; spares an idle one the lock
	armed    bool
	overrun  bool
}

// completion holds its requests' places in their queue until it is polled.
type completion struct {
	verbs.Completion
	owner  *postedQP
	used   *int
	places int
}

func (d *device) newCQ(entries, entryBytes int) (object, error) {
	if most := d.adapter.limits.MaxCQE; entries < 1 || entries > most {
		return object{}, refuse(syscall.EINVAL, "create a CQ of %d entries, of at most %d", entries, most)
	}
	return d.newObject(kindCQ, d.pinnedFor(ringEntries(entries)*entryBytes))
}

func (d *device) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	o, err := d.newCQ(entries, cqeBytes)
	if err != nil {
		return nil, err
	}
	cq := &completionQueue{object: o, capacity: entries, notify: notify}
	cq.entries.items = make([]completion, min(entries, 512))
	return cq, nil
}

func (cq *completionQueue) add(c completion) {
	if cq.entries.len < cq.capacity {
		cq.entries.push(c)
	} else if !cq.overrun {
		cq.overrun = true
		cq.device.raise(verbs.Event{Type: verbs.EventCQError})
	}
	cq.news.Store(true)
	if cq.armed && cq.notify != nil {
		cq.armed = false
		cq.notify()
	}
}

// purge drops a QP's completions.
func (cq *completionQueue) purge(owner *postedQP) {
	for range cq.entries.len {
		if c := cq.entries.pop(); c.owner == owner {
			*c.used -= c.places
		} else {
			cq.entries.push(c)
		}
	}
}

func (cq *completionQueue) Poll(into []verbs.Completion) (int, error) {
	f := cq.device.fabric
	if !cq.news.Load() {
		if f.assist(); !cq.news.Load() {
			return 0, nil
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case cq.closed:
		return 0, refuse(syscall.EBADF, "poll a closed CQ")
	case cq.overrun:
		return 0, refuse(syscall.EOVERFLOW, "poll: the CQ's %d entries were overrun", cq.capacity)
	}
	n := min(len(into), cq.entries.len)
	for i := range n {
		c := cq.entries.pop()
		into[i] = c.Completion
		*c.used -= c.places
	}
	cq.news.Store(cq.entries.len > 0)
	return n, nil
}

func (cq *completionQueue) Arm() error {
	cq.device.fabric.mu.Lock()
	defer cq.device.fabric.mu.Unlock()
	if cq.closed {
		return refuse(syscall.EBADF, "arm a closed CQ")
	}
	cq.armed = true
	return nil
}

func (cq *completionQueue) Close() error { return cq.closeWith(func() { cq.news.Store(true) }) }
