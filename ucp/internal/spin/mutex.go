package spin

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// Mutex is a lock that costs one atomic instruction where [sync.Mutex] costs two,
// and whose holder can see that it is wanted. One waiter polls, and the others
// sleep behind it. If the lock stays held, that waiter sleeps too, until an Unlock.
type Mutex struct {
	state atomic.Uint64
	// flagged is 1 if [Mutex.UnlockUnlessFlagged] must take its slow path.
	flagged atomic.Uint64
	// sleeper is set while the first waiter sleeps on it.
	sleeper atomic.Pointer[chan struct{}]

	_       [64]byte // the waiters' writes stay off the holder's line
	waiters atomic.Int32
	offers  atomic.Uint64
	queue   sync.Mutex
	won     time.Time // when a waiter last got the lock; under queue
}

const (
	held    = 1
	starved = 1 << 32 // newcomers must queue
)

const (
	// turn is how long a busy holder keeps the lock from a waiter while several
	// compete. Each change of hands moves all that it guards between two caches.
	turn = 50 * time.Microsecond
	// idleLooks in a row at a free lock show that its holder has left.
	idleLooks = 6
	// A waiter stops newcomers after starvation, and sleeps after doze.
	starvation = 100 * time.Microsecond
	doze       = 3 * starvation
	maxSleep   = 20 * time.Millisecond
)

// Lock waits for the lock.
func (m *Mutex) Lock() {
	if !m.state.CompareAndSwap(0, held) {
		m.wait()
	}
}

// Unlock may be called by any goroutine.
func (m *Mutex) Unlock() {
	word.ReleaseLow(&m.state)
	if m.sleeper.Load() != nil {
		m.wakeSleeper()
	}
}

// UnlockUnlessFlagged calls slow, which must end with Unlock, if the holder has set the flag
// or a waiter sleeps. One test serves both, so that the callers can be inlined.
func (m *Mutex) UnlockUnlessFlagged(slow func()) {
	if m.flagged.Load() != 0 {
		slow()
	} else {
		word.ReleaseLow(&m.state)
	}
}

// Flag is for the holder.
func (m *Mutex) Flag() { word.Release(&m.flagged, 1) }

// Unflag is for the holder too, right before Unlock.
func (m *Mutex) Unflag() { word.Release(&m.flagged, 0) }

func (m *Mutex) wakeSleeper() {
	if wake := m.sleeper.Swap(nil); wake != nil {
		close(*wake)
	}
}

// sleep returns after the next Unlock, or when it has taken the lock. An Unlock has no fence,
// and so may miss a waiter that is just falling asleep. That waiter then sees the lock free
// when it tries once more, unless the holder was interrupted right there. limit is for that case.
func (m *Mutex) sleep(limit time.Duration) (locked bool) {
	wake := make(chan struct{})
	m.sleeper.Store(&wake)
	defer m.sleeper.Store(nil)
	m.flagged.Store(1)
	if m.try(false, 0) {
		return true
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-wake:
	case <-timer.C:
	}
	return false
}

// Wanted reports whether anybody waits for the lock.
func (m *Mutex) Wanted() bool { return m.waiters.Load() != 0 }

// Offer is Unlock for a holder that only polls. It returns when a waiter, if
// there is one, has had the chance to take the lock.
func (m *Mutex) Offer() {
	m.Unlock()
	if !m.Wanted() {
		return
	}
	m.offers.Add(1)
	for range burst {
		if m.state.Load()&held != 0 || !m.Wanted() {
			return
		}
		Pause()
	}
	runtime.Gosched()
}

func (m *Mutex) wait() {
	m.waiters.Add(1)
	m.queue.Lock()
	start, offers := time.Now(), m.offers.Load()
	contested := start.Sub(m.won) < turn
	for waited := time.Duration(0); !m.try(contested && waited < turn, offers); {
		waited = time.Since(start)
		if waited > starvation {
			m.state.Or(starved)
		}
		if waited <= doze {
			yield()
		} else if locked := m.sleep(maxSleep); locked { // the holder is blocked, or waits for a CPU
			break
		}
	}
	m.won = time.Now()
	m.waiters.Add(-1)
	m.queue.Unlock()
}

// try polls for about a microsecond. If polite, it leaves the lock to a holder that
// keeps taking it again, unless that has made an offer since.
func (m *Mutex) try(polite bool, offers uint64) bool {
	free := 0
	for range burst {
		s := m.state.Load()
		eager := !polite || m.offers.Load() != offers
		switch {
		case s&held == 0:
			free++
			if (eager || free == idleLooks) && m.state.CompareAndSwap(s, held) {
				return true
			}
		case !eager:
			return false
		}
		Pause()
	}
	return false
}
