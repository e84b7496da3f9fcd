package core

import (
	"slices"
	"sync"
)

// Job is something slow, such as a registration or a long copy.
type Job interface {
	// Do runs without the lock, so it touches only what the job has to itself.
	Do()
	// Done follows under the lock, even if the endpoint or the worker has been closed.
	Done()
}

// jobs holds those that nobody has begun. They are run by a goroutine that is at hand: a
// caller that waits or is about to return, or the background goroutine.
type jobs struct {
	pending []Job
	running sync.WaitGroup
}

// Offload has j run outside the lock. It may be called from a handler or from Post.
func (w *Worker) Offload(j Job) {
	w.jobs.pending = append(w.jobs.pending, j)
	w.mu.Flag()
	w.KeepPolling()
}

func (w *Worker) hasJobs() bool { return len(w.jobs.pending) > 0 }

// runJobs runs the pending jobs, and posts the work that has waited for them. It releases
// the lock meanwhile. Jobs that this leads to stay pending, unless nobody else will come.
func (w *Worker) runJobs() {
	q := &w.jobs
	q.running.Add(1)
	defer q.running.Done()
	for count := len(q.pending); w.hasJobs() && (count > 0 || w.Closed()); count-- {
		j := q.pending[0]
		q.pending = slices.Delete(q.pending, 0, 1)
		if w.poller.parked > 0 && !w.poller.driving {
			w.poller.wakeBackground()
		}
		w.mu.Unlock()
		j.Do()
		w.mu.Lock()
		j.Done()
		w.runPending()
	}
	w.poller.disarm()
}
