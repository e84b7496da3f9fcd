package core

import (
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/spin"
)

const (
	// nap is how long peers may go unserved after a caller has left. It paces a goroutine
	// and is no timeout, so it runs on real time.
	nap = time.Millisecond
	// eagerVisits is for how many callers the background goroutine stays awake, after a
	// nap has kept a peer waiting.
	eagerVisits = 4096
)

// background is the state of the goroutine that polls when no caller does. It keeps out
// of the way while callers come and go.
type background struct {
	*poller
	pace  spin.Pacer
	timer *time.Timer
	// seen is the count of callers when it last looked.
	seen uint64
	// napped is set if its last sleep ran to the end of a nap, and pollsAtNap is the count
	// of polls when that began.
	napped     bool
	pollsAtNap uint64
	// called is set if a transport has ended its last sleep.
	called bool
}

func (p *poller) pollInBackground() {
	defer close(p.stopped)
	b := background{poller: p, pace: spin.Pacer{Budget: &p.budget}, timer: time.NewTimer(nap)}
	defer b.timer.Stop()
	w := p.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.state != workerClosed {
		visited := p.callers() != b.seen
		b.seen = p.callers()
		needed := p.parked > 0 || b.seen < p.eagerUntil
		switch {
		case w.unattendedJobs() && !p.driving && (needed || !visited || b.napped):
			w.startRunner()
		case p.rest.armed:
			b.sleep(nil)
		case p.driving || visited && !needed && !b.called:
			b.keepOutOfTheWay()
		default:
			b.poll()
		}
	}
}

// keepOutOfTheWay naps. Callers that only send do not poll, so it first polls in their
// place if a send is held back or a whole nap has passed without a poll.
func (b *background) keepOutOfTheWay() {
	w := b.worker
	neglected := b.napped && b.polls == b.pollsAtNap
	if !b.driving && (w.HeldBack() || neglected) {
		worked := w.Progress()
		if worked && neglected {
			b.eagerUntil, b.napped = b.seen+eagerVisits, false
			return
		}
	}
	b.pollsAtNap = b.polls
	b.timer.Reset(nap)
	b.sleep(b.timer.C)
}

// poll polls once. When spinning is no longer worth it, it lets the worker rest.
func (b *background) poll() {
	worked := b.worker.Progress()
	if worked && b.napped {
		b.eagerUntil = b.seen + eagerVisits
	}
	b.napped, b.called = false, false
	if worked {
		b.pace.Worked()
	}
	if b.woke && !b.budget.Paying() {
		// Whoever was woken runs as soon as this goroutine sleeps, and will poll if it needs to.
		b.woke = false
		if b.mayRestOn() && b.arm() {
			return
		}
	}
	if !worked && !b.pace.Idle() && b.arm() {
		return
	}
	b.pause(&b.pace)
}

func (b *background) sleep(alarm <-chan time.Time) {
	b.worker.mu.Unlock()
	select {
	case <-b.wake:
		b.napped = false
	case <-alarm:
		b.napped = true
	}
	b.worker.mu.Lock()
	b.called = !b.napped && b.rest.armed
	b.rest.armed = b.rest.armed && b.napped
	b.pace = spin.Pacer{Budget: &b.budget}
}

// wakeBackground needs no lock.
func (p *poller) wakeBackground() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// WakeBackground makes the worker poll soon, though no caller may come. It needs no lock.
func (w *Worker) WakeBackground() { w.poller.wakeBackground() }
