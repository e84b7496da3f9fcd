package spin

// Lead learns how long a quick answer takes, so that polling for it can start that
// late. A poll that comes early takes the cache line away from the writer, who has
// to win it back: that costs more than coming a little late.
type Lead struct {
	time int // in 64ths of a Pause
}

const (
	pauseUnit = 64
	// maxLead, about 300 ns, is also the most that a wrong guess can cost.
	maxLead = 12 * pauseUnit
	// An answer that takes more polls than this is not waiting for a cache line.
	quickPolls = 8
)

// Wait lets the lead time pass.
func (l *Lead) Wait() {
	for n := l.time; n >= pauseUnit; n -= pauseUnit {
		Pause()
	}
}

// Learn takes the number of empty polls that followed Wait.
func (l *Lead) Learn(polls int) {
	switch {
	case polls == 0:
		l.time = max(l.time-1, 0)
	case polls <= quickPolls:
		l.time = min(l.time+3, maxLead)
	default:
		l.time -= l.time / 16
	}
}
