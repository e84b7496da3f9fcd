package ucs

import "time"

// Clock is the source of every timeout, so that tests can move time by hand.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f after d, on a goroutine that holds no lock of the caller.
	AfterFunc(d time.Duration, f func()) Timer
}

// Timer is a pending call of a [Clock]. Its methods are those of [time.Timer].
type Timer interface {
	Reset(d time.Duration) bool
	Stop() bool
}

// SystemClock is the real time.
type SystemClock struct{}

// Now returns [time.Now].
func (SystemClock) Now() time.Time { return time.Now() }

// AfterFunc returns [time.AfterFunc].
func (SystemClock) AfterFunc(d time.Duration, f func()) Timer { return time.AfterFunc(d, f) }
