package stream

import (
	"context"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

// deadline is a context whose end can be moved while calls wait on it. It is
// replaced only once it has ended.
type deadline struct {
	mu     sync.Mutex
	ctx    context.Context //nolint:containedctx // shared by the calls that it bounds
	cancel context.CancelFunc
	timer  *time.Timer
	at     time.Time
	closed bool
}

func (d *deadline) context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx == nil {
		d.renew()
	}
	return d.ctx
}

func (d *deadline) renew() {
	if d.ctx == nil || d.ctx.Err() != nil {
		d.ctx, d.cancel = context.WithCancel(context.Background())
	}
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return ucs.ErrClosed
	}
	d.at = t
	d.renew()
	d.check()
	return nil
}

// check ends the context or winds the timer, which may thus fire needlessly.
func (d *deadline) check() {
	switch left := time.Until(d.at); {
	case d.at.IsZero():
	case left <= 0:
		d.cancel()
	case d.timer == nil:
		d.timer = time.AfterFunc(left, d.expire)
	default:
		d.timer.Reset(left)
	}
}

func (d *deadline) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.check()
}

func (d *deadline) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.renew()
	d.cancel()
	d.closed, d.at = true, time.Time{}
	if d.timer != nil {
		d.timer.Stop()
	}
}
