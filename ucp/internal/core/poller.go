package core

import (
	"context"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucp/internal/spin"
)

// poller decides who polls a worker's interfaces. A caller that waits does, if nobody else
// is; other callers sleep until their request has finished. The background goroutine polls
// when no caller does.
type poller struct {
	worker  *Worker
	wake    chan struct{} // wakes the background goroutine
	stopped chan struct{} // closed when that has ended
	hooks   []PollHook

	// polls counts the polls that have begun.
	polls uint64
	// changes counts the reasons for another poll, apart from what was posted.
	changes int
	// visits and shortcuts together count the callers that have come by. While their sum
	// rises, the background goroutine keeps off the lock.
	visits uint64
	// shortcuts counts the sends and receives since the last poll that needed none.
	shortcuts int
	// eagerUntil is the count of callers up to which the background goroutine polls between them.
	eagerUntil uint64

	driving bool     // a caller is polling
	driver  *Request // what it waits for
	parked  int      // callers that rely on somebody else's polling
	woke    bool     // one of those has been woken, and needs a CPU
	unparks uint64
	rest    rest
	sleeper sleeper
	budget  spin.Budget
}

// PollHook is something that counts polls.
type PollHook interface {
	// Polled follows a poll of all interfaces, which was quiet if they had nothing for
	// us. It reports whether it wants to be called again.
	Polled(quiet bool) (again bool)
}

// AfterEachPoll calls h after each poll, and keeps the worker polling, until h has had enough.
func (w *Worker) AfterEachPoll(h PollHook) {
	w.poller.hooks = append(w.poller.hooks, h)
	w.KeepPolling()
}

// KeepPolling makes the current poll count as progress, so that another follows before
// anybody sleeps.
func (w *Worker) KeepPolling() { w.poller.changes++ }

// Polls counts the polls that have begun.
func (w *Worker) Polls() uint64 { return w.poller.polls }

// Progress polls the interfaces once, and reports whether anything happened.
func (w *Worker) Progress() bool {
	if w.state == workerClosed {
		return false
	}
	p := &w.poller
	events, before := 0, p.changes+w.scheduler.posts
	word.Release(&w.burst.heldBack, 0)
	p.polls++
	p.visits, p.shortcuts = p.callers(), 0
	for _, iface := range w.Ifaces {
		if iface.dueAt(p.polls) {
			if n := iface.Progress(); n > 0 {
				events, p.budget.RoundTrip = events+n, iface.roundTrip
			}
		}
	}
	if len(p.hooks) > 0 {
		p.runHooks(events == 0)
	}
	if !w.deferred.empty() || len(w.scheduler.endpoints) > 0 {
		w.runPending()
	}
	return events > 0 || p.changes+w.scheduler.posts != before
}

func (p *poller) runHooks(quiet bool) {
	p.changes++
	kept := 0
	for i := 0; i < len(p.hooks); i++ { // which may grow meanwhile
		if h := p.hooks[i]; h.Polled(quiet) {
			p.hooks[kept] = h
			kept++
		}
	}
	clear(p.hooks[kept:])
	p.hooks = p.hooks[:kept]
}

// PollEvery is after how many sends and receives that needed no poll the worker polls
// anyway, so that it sees credits and serves other peers.
const PollEvery = 256

// CountShortcut counts such a send or receive, and reports whether a poll is due.
func (w *Worker) CountShortcut() bool {
	w.poller.shortcuts++
	return w.poller.shortcuts >= PollEvery
}

// PollDue reports whether PollIfDue would poll.
func (w *Worker) PollDue() bool { return w.poller.shortcuts+1 >= PollEvery }

// PollIfDue is CountShortcut, and the poll if one is due.
func (w *Worker) PollIfDue() {
	w.poller.shortcuts++
	if w.poller.shortcuts >= PollEvery {
		w.Progress()
	}
}

func (p *poller) callers() uint64 { return p.visits + uint64(p.shortcuts) }

// MaySpin reports whether a caller may spin on one ring under the lock for a moment:
// nothing else needs a poll, and spinning has paid lately.
func (w *Worker) MaySpin() bool {
	p := &w.poller
	return !p.driving && p.parked+len(w.scheduler.endpoints)+len(p.hooks) == 0 && p.budget.Paying() && !p.budget.SharesCore()
}

// SpinPaid follows such a spin that has found a message.
func (w *Worker) SpinPaid() { w.poller.budget.Saved() }

// Moving notes the size of a message or a transfer, as a large one is worth a longer spin.
func (w *Worker) Moving(bytes int) { w.poller.budget.Moving(bytes) }

// wait returns when r has finished or ctx has ended. It releases the lock meanwhile.
func (p *poller) wait(ctx context.Context, r *Request) {
	if r.Active() && !p.driving {
		p.drive(ctx, r)
	}
	if r.Active() {
		p.waitAsleep(ctx, r)
	}
	race.Sync()
}

func (p *poller) waitAsleep(ctx context.Context, r *Request) {
	// A sleeper that is woken for another's request gives up its place, which the other is
	// more likely to need next.
	inVain := false
	for r.Active() && ctx.Err() == nil {
		switch {
		case p.worker.claimJobs(r):
			p.worker.runJobsFor(ctx, r) // meanwhile another caller may take over the polling
			if r.Active() && !p.driving {
				p.drive(ctx, r)
			}
		case p.rest.armed && p.sleeper.vacant() && !inVain:
			p.beginPark(r)
			called := p.sleeper.sleep(ctx, r)
			p.endPark(r)
			if called && !p.driving {
				before := p.unparks
				p.drive(ctx, r)
				inVain = p.unparks != before
			}
		default:
			p.park(ctx, r)
		}
	}
}

// drive polls until r has finished, ctx has ended, its caller has a job, or the worker rests.
func (p *poller) drive(ctx context.Context, r *Request) {
	w := p.worker
	p.driving, p.driver = true, r
	p.visits++
	pace := spin.Pacer{Budget: &p.budget}
	for {
		worked := w.Progress()
		if worked || !r.Active() {
			pace.Worked()
		}
		if !r.Active() || w.claimJobs(r) || ctx.Err() != nil {
			break
		}
		if !worked && !pace.Idle() && p.arm() {
			p.driving = false
			return
		}
		p.pause(&pace)
	}
	p.driving = false
	p.leave()
}

// pause lets others have the lock and the CPU between two polls.
func (p *poller) pause(pace *spin.Pacer) {
	if p.woke {
		p.woke = false
		pace.MakeWay()
	}
	p.worker.mu.Offer(pace)
}

// park sleeps until r has finished or ctx has ended. It may return sooner.
func (p *poller) park(ctx context.Context, r *Request) {
	if r.wake == nil {
		r.wake = make(chan struct{}, 1)
	}
	p.beginPark(r)
	p.worker.mu.Unlock()
	select {
	case <-r.wake:
	case <-ctx.Done():
	}
	p.worker.mu.Lock()
	p.endPark(r)
}

func (p *poller) beginPark(r *Request) {
	r.parked = true
	p.addParked()
}

func (p *poller) addParked() {
	p.parked++
	if !p.driving && !p.rest.armed {
		p.wakeBackground()
	}
}

func (p *poller) endPark(r *Request) {
	if r.parked {
		r.parked = false
		p.parked--
	}
}

func (p *poller) unpark(r *Request) {
	p.endPark(r)
	p.woke = true
	p.unparks++
	if r == p.sleeper.request {
		p.sleeper.waits.Load().Interrupt()
		return
	}
	select {
	case r.wake <- struct{}{}:
	default: // one is left from an earlier wait that ended with its context
	}
}

// wakeForTransport is [uct.Params.Wake].
func (p *poller) wakeForTransport() {
	if !p.sleeper.aboutToPoll() {
		p.wakeBackground()
	}
}
