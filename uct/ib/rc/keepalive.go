package rc

import (
	"container/list"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

const (
	// roundsPerTimeout keeps the wait for a probe short beside the adapter's retries.
	roundsPerTimeout = 4
	// A round takes one tick for each batch of endpoints, up to maxTicks.
	probeBatch = 16
	maxTicks   = 16
)

// keepalive goes round the connected endpoints with an empty write. The peer's
// adapter answers that for as long as its process lives, running or not.
type keepalive struct {
	round list.List // of *endpoint, the next first
	timer ucs.Timer
	wound bool
	now   time.Time // of the last tick
	due   int       // how many are yet to be visited for it
}

func (i *iface) roundTime() time.Duration { return i.view.Env.PeerTimeout / roundsPerTimeout }

func (i *iface) keepAlive(e *endpoint) {
	k := &i.keepalive
	now := i.view.Env.Clock.Now()
	// The peer may take a while to connect its side.
	e.turn, e.probeFrom = k.round.PushBack(e), now.Add(i.roundTime())
	if !k.wound {
		k.now = now
		i.wind()
	}
}

func (k *keepalive) forget(e *endpoint) {
	if e.turn != nil {
		k.round.Remove(e.turn)
		e.turn, k.due = nil, min(k.due, k.round.Len())
	}
}

func (k *keepalive) stop() {
	if k.timer != nil {
		k.timer.Stop()
	}
	k.wound = false
}

func (i *iface) wind() {
	k := &i.keepalive
	ticks := min(1+k.round.Len()/probeBatch, maxTicks)
	if period := i.roundTime() / time.Duration(ticks); k.timer == nil {
		k.timer = i.view.Env.Clock.AfterFunc(period, func() { i.signal(signalTick) })
	} else {
		k.timer.Reset(period)
	}
	k.wound = true
}

// tick makes as large a part of the round due as time has passed.
func (i *iface) tick() {
	k := &i.keepalive
	count := k.round.Len()
	if k.wound = false; count == 0 {
		return
	}
	now := i.view.Env.Clock.Now()
	part := min(float64(now.Sub(k.now))/float64(max(i.roundTime(), 1)), 1)
	k.now, k.due = now, min(k.due+1+int(part*float64(count)), count)
	i.wind()
}

// probe visits some of the endpoints that are due.
func (i *iface) probe() (visited int) {
	k := &i.keepalive
	for ; k.due > 0 && visited < probeBatch && i.tx.free > reservedRequests; visited++ {
		e := k.round.Front().Value.(*endpoint)
		k.round.MoveToBack(e.turn)
		k.due--
		// A completion that is under way tells as much.
		awaited := e.outstanding() > 0 && e.signaled == e.added
		if e.err == nil && !awaited && !k.now.Before(e.probeFrom) && e.hasRoom() {
			e.mark(nil)
		}
	}
	return visited
}
