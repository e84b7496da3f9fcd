package core

import (
	"context"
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

// jobs holds those that nobody has begun. A caller runs a job only for a request that is
// itself held up by the jobs of that endpoint, so that none delays anybody else's message. The
// others go to the runner, a goroutine that lasts while there are any.
type jobs struct {
	pending []pendingJob
	// starter is a request whose caller runs its jobs in the Unlock that comes next.
	starter   *Request
	runner    func() // runOthersJobs, bound once
	hasRunner bool
	running   sync.WaitGroup
}

type pendingJob struct {
	Job
	endpoint *Endpoint
}

// Offload has j run outside the lock, for r. It may be called from a handler or from Post.
func (r *Request) Offload(j Job) {
	r.TakeJobs()
	r.worker.offload(j, r.endpoint)
}

// Offload is [Request.Offload] for a job that the peer has asked for.
func (e *Endpoint) Offload(j Job) { e.worker.offload(j, e) }

func (w *Worker) offload(j Job, e *Endpoint) {
	w.jobs.pending = append(w.jobs.pending, pendingJob{j, e})
	w.mu.Flag()
	w.KeepPolling()
}

// TakeJobs says that r may have to wait for the jobs of its endpoint, so its caller may as
// well run them.
func (r *Request) TakeJobs() { r.takesJobs = true }

// unattendedJobs reports whether somebody has to run a job, or to start the runner.
func (w *Worker) unattendedJobs() bool { return len(w.jobs.pending) > 0 && !w.jobs.hasRunner }

// jobFor returns the place of the first job that the caller of r may run, or -1.
func (q *jobs) jobFor(r *Request) int {
	if !r.takesJobs {
		return -1
	}
	return slices.IndexFunc(q.pending, func(j pendingJob) bool { return j.endpoint == r.endpoint })
}

// claimJobs reports whether the caller of r has a job to run. If not, it leaves the pending
// ones to the runner.
func (w *Worker) claimJobs(r *Request) bool {
	if len(w.jobs.pending) == 0 {
		return false
	}
	if w.jobs.jobFor(r) >= 0 {
		return true
	}
	w.startRunner()
	return false
}

// runJobsFor runs those that the caller of r may run, until r has finished or ctx has ended. It
// releases the lock meanwhile. Jobs that this leads to stay pending, so that a caller who has only
// started r gets away.
func (w *Worker) runJobsFor(ctx context.Context, r *Request) {
	q := &w.jobs
	q.running.Add(1)
	defer q.running.Done()
	for count := len(q.pending); count > 0; count-- {
		i := q.jobFor(r)
		if i < 0 {
			break
		}
		if !r.Active() || ctx.Err() != nil {
			w.startRunner()
			break
		}
		if slices.ContainsFunc(q.pending, func(j pendingJob) bool { return j.endpoint != r.endpoint }) {
			w.startRunner()
		}
		w.poller.visits++
		w.runJob(i)
	}
	w.poller.disarm()
}

func (w *Worker) startRunner() {
	if q := &w.jobs; w.unattendedJobs() {
		q.hasRunner = true
		q.running.Add(1)
		go q.runner()
	}
}

// runOthersJobs is the runner. It gives way to a caller that polls only to wait for a job,
// which frees a CPU.
func (w *Worker) runOthersJobs() {
	q, p := &w.jobs, &w.poller
	defer q.running.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(q.pending) > 0 && (!p.driving || q.jobFor(p.driver) < 0 || w.Closed()) {
		w.runJob(0)
	}
	q.hasRunner = false
	p.leave()
}

// runJob runs a pending job, and posts the work that has waited for it.
func (w *Worker) runJob(i int) {
	q := &w.jobs
	j := q.pending[i]
	q.pending = slices.Delete(q.pending, i, i+1)
	w.poller.leave()
	w.mu.Unlock()
	j.Do()
	w.mu.Lock()
	j.Done()
	w.runPending()
	if w.Closed() { // nobody else will come
		w.startRunner()
	}
}
