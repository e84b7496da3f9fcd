package core

import "context"

// Task is what a handler or a completion leaves for when the transport has returned.
type Task interface{ Run() }

// deferred holds the work that waits for a transport to return.
type deferred struct {
	tasks []Task
	next  int // the first task that has not run
	// calls run after all tasks, so that no endpoint is torn down ahead of a completion.
	calls []func()
}

// Defer runs t before the lock is released or the poll ends. It allocates nothing.
func (w *Worker) Defer(t Task) {
	w.deferred.tasks = append(w.deferred.tasks, t)
	w.mu.Flag()
}

// Later is Defer for what is rare. Such calls run in order, and after all tasks.
func (w *Worker) Later(f func()) {
	w.deferred.calls = append(w.deferred.calls, f)
	w.mu.Flag()
}

func (d *deferred) empty() bool { return len(d.tasks)+len(d.calls) == 0 }

func (d *deferred) runTasks() {
	for d.next < len(d.tasks) {
		t := d.tasks[d.next]
		d.next++
		t.Run()
	}
	d.tasks, d.next = d.tasks[:0], 0
}

// runDeferred runs the tasks and calls, and those that they add.
func (w *Worker) runDeferred() {
	for d := &w.deferred; !d.empty(); {
		w.KeepPolling()
		d.runTasks()
		if len(d.calls) > 0 {
			call := d.calls[0]
			d.calls[0], d.calls = nil, d.calls[1:]
			call()
		}
	}
}

// runPending runs what handlers have left, and gives each scheduled endpoint a turn.
func (w *Worker) runPending() {
	w.runDeferred()
	w.scheduler.run()
	w.runDeferred()
}

// unlockSlow is [Worker.Unlock] while the lock is flagged, as it is when work has been deferred
// or the worker rests.
func (w *Worker) unlockSlow() {
	w.runDeferred()
	if r := w.jobs.starter; r != nil {
		w.jobs.starter = nil
		w.runJobsFor(context.Background(), r)
	}
	if w.Closed() {
		w.startRunner()
	}
	w.poller.disarm()
	if len(w.jobs.pending) == 0 && !w.poller.rest.armed {
		w.mu.Unflag()
	}
	w.mu.Unlock()
}
