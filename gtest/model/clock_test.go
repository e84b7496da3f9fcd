package model_test

import (
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// longTimeout is the peer timeout of a program that is not deadly.
const longTimeout = 10 * hang

// clock is the system's, but can end the waits that last for all of longTimeout.
type clock struct {
	ucs.SystemClock

	mu   sync.Mutex
	long []*time.Timer
}

func (c *clock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	timer := time.AfterFunc(d, f)
	if d == longTimeout {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.long = append(c.long, timer)
	}
	return timer
}

func (c *clock) skipTimeouts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, timer := range c.long {
		if timer.Stop() {
			timer.Reset(0)
		}
	}
	c.long = nil
}

// outwaitVanishedPeers follows closeAll. A Connect or a Shutdown that was given up may leave an
// end that the program does not know of. On a fabric, closing that takes the peer timeout.
func (p *program) outwaitVanishedPeers() {
	if p.clock == nil {
		return
	}
	p.draining = true
	for _, c := range p.pending {
		p.await(c)
	}
	for range 3 { // a worker, its context and a memory may wait one after the other
		if returned := p.sleepUntil(time.Second, func() bool { return len(p.pending) == 0 }); !returned {
			p.clock.skipTimeouts()
		}
	}
}
