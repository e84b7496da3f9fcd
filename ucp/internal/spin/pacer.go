package spin

import "time"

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

	// yield is what the next Pause does, and took how long it did.
	yield yieldKind
	took  time.Duration
}

// Worked follows a poll that has found work.
func (p *Pacer) Worked() {
	b, yielded := p.Budget, p.noteYield()
	if p.idle > 0 {
		b.fed++
		if yielded == noYield {
			b.fed = 0
		}
		b.feeder = yielded
		b.succeeded(p.spun, p.read)
	}
	*p = Pacer{Budget: b}
}

// Idle follows a poll that has found nothing. It returns false when it is time to sleep.
func (p *Pacer) Idle() bool {
	b, kind := p.Budget, noYield
	p.noteYield()
	p.idle++
	switch {
	case p.idle == 1 && b.SharesCore():
		kind = b.feeder
	case p.idle%(4*burst) == burst*7/2: // less often, as it wakes a thread if a CPU is idle
		kind = toGoroutines
	case p.idle%burst == 0:
		kind = toProcesses
	case b.Paying():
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
	p.plan(kind)
	return true
}

// MakeWay has the next Pause let a goroutine run that has just been woken.
func (p *Pacer) MakeWay() {
	p.read = Now()
	p.plan(toGoroutines)
}

func (p *Pacer) plan(kind yieldKind) {
	if p.Budget.yields[kind].allowed(p.read) {
		p.yield = kind
	}
}

// Pause comes between two polls. Unlike the other methods, it runs without the budget's lock.
func (p *Pacer) Pause() {
	switch {
	case p.yield != noYield:
		p.yield.yield()
		now := Now()
		p.took, p.read = now-p.read, now
		p.spun += min(p.took, yieldCost)
	case p.idle > 0:
		Pause()
	}
}

// noteYield returns what the last Pause has done.
func (p *Pacer) noteYield() yieldKind {
	kind := p.yield
	if kind != noYield {
		p.Budget.yields[kind].took(p.took, p.read)
		p.yield = noYield
	}
	return kind
}
