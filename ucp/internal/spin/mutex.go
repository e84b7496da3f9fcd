package spin

import (
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// Mutex is a lock that costs one atomic instruction where [sync.Mutex] costs two,
// and whose holder can see that it is wanted. The first waiter polls for a while and then
// sleeps until an Unlock. The others sleep behind it.
//
// No waiter yields: it would go to the back of Go's run queue, behind whole time slices of busy
// goroutines, while one that is woken runs next. Call [Mutex.Init] first.
type Mutex struct {
	state atomic.Uint64
	// flagged is 1 if [Mutex.UnlockUnlessFlagged] must take its slow path.
	flagged atomic.Uint64
	// sleeping is set while the first waiter sleeps on wake.
	sleeping atomic.Bool

	_       [64]byte // the waiters' writes stay off the holder's line
	waiters atomic.Int32
	offers  atomic.Uint64
	wake    chan struct{}
	// first is full while there is a first waiter. A sync.Mutex would not do, as its Unlock
	// may yield, and the first waiter leaves with our lock held.
	first chan struct{}
	// These belong to the first waiter.
	won   time.Duration // when the last one got the lock
	alarm *time.Timer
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
	// A waiter that has tried in earnest for this long sleeps. The holder is then busy with
	// something long, or waits for a CPU.
	maxLockSpin = 2 * sleepCost
	// A waiter stops newcomers after starvation.
	starvation = 100 * time.Microsecond
	maxSleep   = 20 * time.Millisecond
)

// Init prepares a zero Mutex.
func (m *Mutex) Init() {
	m.wake, m.first, m.alarm = make(chan struct{}, 1), make(chan struct{}, 1), time.NewTimer(maxSleep)
	m.alarm.Stop()
}

// Lock waits for the lock.
func (m *Mutex) Lock() {
	if !m.state.CompareAndSwap(0, held) {
		m.wait()
	}
}

// Unlock may be called by any goroutine.
func (m *Mutex) Unlock() {
	word.ReleaseLow(&m.state)
	if m.sleeping.Load() {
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
	if m.sleeping.Swap(false) {
		select {
		case m.wake <- struct{}{}:
		default: // one is left from a sleep that ended otherwise
		}
	}
}

// sleep returns after the next Unlock, or when it has taken the lock. An Unlock has no fence,
// and so may miss a waiter that is just falling asleep. That waiter then sees the lock free
// when it tries once more, unless the holder was interrupted right there. limit is for that case.
func (m *Mutex) sleep(limit time.Duration) (locked bool) {
	m.sleeping.Store(true)
	defer m.sleeping.Store(false)
	m.flagged.Store(1)
	if m.try(false, 0) {
		return true
	}
	m.alarm.Reset(limit)
	defer m.alarm.Stop()
	select {
	case <-m.wake:
	case <-m.alarm.C:
	}
	return false
}

// Wanted reports whether anybody waits for the lock.
func (m *Mutex) Wanted() bool { return m.waiters.Load() != 0 }

// Offer is for a holder that only polls. It releases the lock, calls pause, and takes the
// lock again after all who wait for it.
func (m *Mutex) Offer(pause *Pacer) {
	m.Unlock()
	if !m.Wanted() {
		pause.Pause()
		m.Lock()
		return
	}
	m.offers.Add(1)
	pause.Pause()
	m.wait()
}

func (m *Mutex) wait() {
	m.waiters.Add(1)
	m.first <- struct{}{}
	start, offers := Now(), m.offers.Load()
	eagerFrom := start
	if start-m.won < turn {
		eagerFrom += turn
	}
	now := start
	for sleepAt := eagerFrom + maxLockSpin; !m.try(now < eagerFrom, offers); {
		now = Now()
		if now < sleepAt {
			continue
		}
		if now-start > starvation {
			m.state.Or(starved)
		}
		locked := m.sleep(maxSleep)
		now = Now()
		if locked {
			break
		}
		sleepAt = now + maxLockSpin
	}
	m.won = now
	m.waiters.Add(-1)
	<-m.first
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
