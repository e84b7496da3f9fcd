package spin

import (
	"runtime"
	"time"
)

const (
	// burst polls of shared memory take about a microsecond.
	burst = 32
	// yieldCost is the most that a yield counts for. The rest of its time was somebody else's.
	yieldCost = 2 * time.Microsecond
)

// Pacer paces one goroutine's polling loop. A spin is a run of polls that find nothing.
// While spinning pays, it reads the clock and yields only after each burst of them.
type Pacer struct {
	Budget *Budget

	idle int           // polls of this spin
	spun time.Duration // what it has cost up to read
	read time.Duration // the last reading of the clock, or 0

	// What the next Pause does, and how long that took.
	goroutines, processes yield
}

type yield struct {
	due  bool
	took time.Duration
}

// Worked follows a poll that has found work, on a transport where a busy exchange takes up to
// roundTrip.
func (p *Pacer) Worked(roundTrip time.Duration) {
	b, yielded := p.Budget, p.noteYields()
	if p.idle > 0 {
		b.fed++
		if !yielded {
			b.fed = 0
		}
		b.succeeded(p.spun, p.read, roundTrip)
	}
	*p = Pacer{Budget: b}
}

// Idle follows a poll that has found nothing. It returns false when it is time to sleep.
func (p *Pacer) Idle() bool {
	b := p.Budget
	p.noteYields()
	p.idle++
	mayYield := p.idle%burst == 0 || p.idle == 1 && b.SharesCore()
	if b.Paying() && !mayYield {
		return true
	}
	now := Now()
	if p.read != 0 {
		p.spun += now - p.read
	}
	p.read = now
	if !b.allows(p.spun) {
		b.failed(p.spun, now)
		*p = Pacer{Budget: b}
		return false
	}
	p.goroutines.due, p.processes.due = mayYield && b.goroutines.allowed(now), mayYield && b.processes.allowed(now)
	return true
}

// MakeWay has the next Pause let a goroutine run that has just been woken.
func (p *Pacer) MakeWay() {
	p.read = Now()
	p.goroutines.due = p.Budget.goroutines.allowed(p.read)
}

// Pause comes between two polls. Unlike the other methods, it runs without the budget's lock.
func (p *Pacer) Pause() {
	switch {
	case p.goroutines.due || p.processes.due:
		p.yield(&p.goroutines, runtime.Gosched)
		p.yield(&p.processes, yieldToProcesses)
	case p.idle > 0:
		Pause()
	}
}

func (p *Pacer) yield(y *yield, call func()) {
	if y.due {
		call()
		now := Now()
		y.due, y.took, p.read = false, max(now-p.read, 1), now
		p.spun += min(y.took, yieldCost)
	}
}

// noteYields reports whether the last Pause has yielded.
func (p *Pacer) noteYields() bool {
	if p.goroutines.took|p.processes.took == 0 {
		return false
	}
	if p.goroutines.took != 0 {
		p.Budget.goroutines.took(p.goroutines.took, p.read)
	}
	if p.processes.took != 0 {
		p.Budget.processes.took(p.processes.took, p.read)
	}
	p.goroutines.took, p.processes.took = 0, 0
	return true
}
