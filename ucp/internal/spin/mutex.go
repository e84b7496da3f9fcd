package spin

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// Mutex is a lock that costs one atomic instruction where [sync.Mutex] costs two,
// and whose holder can see that it is wanted. Unlock wakes nobody: one waiter
// polls, and the others sleep behind it.
type Mutex struct {
	state atomic.Uint64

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
	// A waiter stops newcomers after starvation, and sleeps between tries after doze.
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
func (m *Mutex) Unlock() { word.ReleaseLow(&m.state) }

// Wanted reports whether anybody waits for the lock.
func (m *Mutex) Wanted() bool { return m.waiters.Load() != 0 }

// Offer is Unlock for a holder that only polls. It returns when a waiter, if
// there is one, has had the chance to take the lock.
func (m *Mutex) Offer() {
	if m.Unlock(); !m.Wanted() {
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
		if waited = time.Since(start); waited > starvation {
			m.state.Or(starved)
		}
		if waited > doze {
			// The holder is blocked or waits for a CPU, which the waiters of many locks
			// would keep from it if they woke at a fixed pace.
			time.Sleep(min(waited/2, maxSleep))
		} else {
			yield()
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
			if free++; (eager || free == idleLooks) && m.state.CompareAndSwap(s, held) {
				return true
			}
		case !eager:
			return false
		}
		Pause()
	}
	return false
}
