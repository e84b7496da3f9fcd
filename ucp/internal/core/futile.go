package core

import (
	"errors"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
)

// A count alone would not tell a link that flaps from a path that drops only long packets, so the
// peer timeout must pass too. The upper count bounds the repairs where each new lane fails at once.
const (
	minFutileRepairs = 5
	maxFutileRepairs = 50
)

// FutileRepairs counts the repairs in a row between which some work has got no further.
type FutileRepairs struct {
	count int
	since time.Time
}

// Add counts e's latest repair if a fault of the path caused it, and reports whether to give the work up.
func (f *FutileRepairs) Add(e *Endpoint) (giveUp bool) {
	if errors.Is(e.repair.cause, recovery.ErrReset) {
		return false
	}
	now := e.worker.Clock.Now()
	if f.count == 0 {
		f.since = now
	}
	f.count++
	return f.count >= maxFutileRepairs || f.count >= minFutileRepairs && now.Sub(f.since) >= e.worker.Settings.PeerTimeout
}
