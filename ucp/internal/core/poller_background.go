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
	// seen is the count of callers when it last looked, and eagerUntil the count up to
	// which it stays awake.
	seen, eagerUntil uint64
	// napped is set if its last sleep ran to the end of a nap, and pollsAtNap is the count
	// of polls when that began.
	napped     bool
	pollsAtNap uint64
}

func (p *poller) pollInBackground() {
	defer close(p.stopped)
	b := background{poller: p, timer: time.NewTimer(nap)}
	defer b.timer.Stop()
	w := p.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.state != workerClosed {
		visited := p.callers() != b.seen
		b.seen = p.callers()
		needed := p.parked > 0 || b.seen < b.eagerUntil
		switch {
		case w.hasJobs() && !p.driving && (needed || !visited || b.napped):
			w.runJobs()
			b.napped = false
		case needed && p.driving:
			b.standBy(visited)
		case !needed && (visited || p.driving):
			b.keepOutOfTheWay()
		default:
			b.poll(visited)
		}
	}
}

// standBy waits without polling, to take over at once when the driving caller leaves.
func (b *background) standBy(visited bool) {
	b.pace.SkipPolls()
	if !b.yieldBetweenPolls(&b.pace, visited) {
		b.keepOutOfTheWay()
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

// poll polls once. After enough polls in vain, it sleeps until a transport has something.
func (b *background) poll(visited bool) {
	worked := b.worker.Progress()
	if worked && b.napped {
		b.eagerUntil = b.seen + eagerVisits
	}
	b.napped = false
	if b.yieldBetweenPolls(&b.pace, worked || visited) {
		return
	}
	if b.arm() {
		b.sleep(nil)
	}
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
	b.armed, b.pace = false, spin.Pacer{}
}

// arm asks the transports for a wake-up, and reports whether nothing is left to do.
func (p *poller) arm() bool {
	w := p.worker
	if w.state == workerClosed || p.driving || w.hasJobs() {
		return false
	}
	if worked := w.Progress(); worked { // the lock was free since the last poll
		return false
	}
	for _, iface := range w.Ifaces {
		if !iface.Arm() {
			return false
		}
	}
	p.armed = true
	w.mu.Flag() // so that the next Unlock disarms
	return true
}

// disarm follows any use of a transport outside the background goroutine, as that may
// have voided the request for a wake-up.
func (p *poller) disarm() {
	if p.armed {
		p.armed = false
		p.wakeBackground()
	}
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
