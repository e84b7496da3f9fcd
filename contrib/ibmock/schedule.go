package ibmock

import (
	"runtime"
	"time"
)

// run is the adapters' processor. It sleeps while no QP has work.
func (f *Fabric) run() {
	defer close(f.stopped)
	defer f.timer.Stop()
	for {
		rang := false
		select {
		case <-f.wake:
		case <-f.timer.C:
			rang = true
		}
		for more := true; more; rang = false {
			f.mu.Lock()
			if f.closed {
				f.mu.Unlock()
				return
			}
			if rang {
				f.wakeDue()
			}
			f.round()
			more = f.busy.Load()
			f.mu.Unlock()
			runtime.Gosched()
		}
	}
}

// assist lends a poller's CPU to the fabric, which a spinning one would starve.
func (f *Fabric) assist() {
	if f.busy.Load() && f.mu.TryLock() {
		f.round()
		f.mu.Unlock()
	} else if f.busy.Load() || f.timing.Load() {
		runtime.Gosched()
	}
}

// round gives each QP that has work one turn.
func (f *Fabric) round() {
	if f.paused || f.closed {
		f.busy.Store(false)
		return
	}
	turns := f.ready
	f.ready = f.spare[:0]
	for _, q := range turns {
		q.ready = false
		q.turn()
	}
	clear(turns)
	f.spare = turns
	for _, a := range f.writeBacks {
		a.writeBack()
	}
	f.writeBacks = f.writeBacks[:0]
	f.busy.Store(len(f.ready) > 0)
}

func (f *Fabric) signal() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// schedule gives q a turn in the next round. A needless one does no harm.
func (f *Fabric) schedule(q *queuePair) {
	if !q.ready {
		q.ready = true
		f.ready = append(f.ready, q)
	}
	if !f.busy.Swap(true) {
		f.signal()
	}
}

// due is when work that is posted now may start. It is zero without a delay.
func (f *Fabric) due() time.Time {
	if f.faults.Delay <= 0 {
		return time.Time{}
	}
	return time.Now().Add(f.faults.Delay)
}

// stall gives q a turn at a time or, if that is zero, only on wakeAll.
func (f *Fabric) stall(q *queuePair, until time.Time) {
	if !q.stalled {
		q.stalled = true
		f.stalled = append(f.stalled, q)
	}
	q.wakeAt = until
	if !until.IsZero() && (f.alarm.IsZero() || until.Before(f.alarm)) {
		f.alarm = until
		f.timing.Store(true)
		f.timer.Reset(time.Until(until))
	}
}

func (f *Fabric) wakeDue() {
	now, waiting := time.Now(), f.stalled
	f.stalled, f.alarm = waiting[:0], time.Time{}
	f.timing.Store(false)
	for _, q := range waiting {
		q.stalled = false
		if q.wakeAt.IsZero() || q.wakeAt.After(now) {
			f.stall(q, q.wakeAt)
		} else {
			f.schedule(q)
		}
	}
}

// wakeAll follows a change that a stalled QP may be waiting for.
func (f *Fabric) wakeAll() {
	for _, q := range f.stalled {
		q.stalled = false
		f.schedule(q)
	}
	f.stalled = f.stalled[:0]
}
