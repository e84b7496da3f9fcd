package rc

import (
	"sync"
	"time"
)

// lastReceives follows the device's word that a QP in the error state has let go of the last
// buffer that it took from the shared receive queue. Destroying it earlier may lose that buffer.
type lastReceives struct {
	mu sync.Mutex
	// awaited has the QPs for which the word is yet to come, with a channel while Close waits.
	awaited map[uint32]chan struct{}
	// silent is set from a wait in vain until the next word, so that a dead device costs one wait.
	silent bool
}

func (l *lastReceives) expect(qp uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.awaited == nil {
		l.awaited = map[uint32]chan struct{}{}
	}
	l.awaited[qp] = nil
}

func (l *lastReceives) forget(qp uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.awaited, qp)
}

// arrived runs on the device's goroutine, for the QPs of all interfaces.
func (l *lastReceives) arrived(qp uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if waiter := l.awaited[qp]; waiter != nil {
		close(waiter)
	}
	delete(l.awaited, qp)
	l.silent = false
}

// await returns once the word for a QP has come, or after closeWait.
func (l *lastReceives) await(qp uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, due := l.awaited[qp]; !due || l.silent {
		return
	}
	waiter := make(chan struct{})
	l.awaited[qp] = waiter
	l.mu.Unlock()
	select {
	case <-waiter:
	case <-time.After(closeWait):
	}
	l.mu.Lock()
	_, l.silent = l.awaited[qp]
}
