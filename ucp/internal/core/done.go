package core

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"

	"github.com/ucxgo/ucxgo/ucs"
)

// finished is the channel of every request that has finished.
var finished = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// doneSignal is the [Continuation] of a request that the program selects on. Until it is closed
// it counts as a parked caller, so that somebody polls.
type doneSignal struct {
	poller *poller
	done   chan struct{}
}

// Continue implements [Continuation].
func (s *doneSignal) Continue(error) {
	s.poller.parked--
	s.poller.woke = true
	close(s.done)
}

// Done returns a channel that is closed once Wait would return at once.
func (h Handle) Done() <-chan struct{} {
	r := h.request
	if r == nil || h.id&ticketBit != 0 {
		return finished
	}
	w := r.worker
	w.Lock()
	defer w.Unlock()
	if w.HeldBack() {
		w.Progress()
	}
	if r.generation != h.id || !r.Active() {
		return finished
	}
	if r.then == nil {
		r.then = &doneSignal{&w.poller, make(chan struct{})}
		w.poller.addParked()
	}
	return r.then.(*doneSignal).done
}

// maxSelect is one less than the cases that [reflect.Select] takes.
const maxSelect = math.MaxUint16

// WaitAny is ucp.WaitAny. It needs no lock.
func WaitAny[R interface{ Done() <-chan struct{} }](ctx context.Context, requests []R) (int, error) {
	n := len(requests)
	if n == 0 || n > maxSelect {
		return -1, &ucs.OpError{Op: "wait", Err: fmt.Errorf("%w: %d requests; give 1 to %d", ucs.ErrInvalid, n, maxSelect)}
	}
	cases := make([]reflect.SelectCase, n+1)
	for start, step := rand.IntN(n), 0; step < n; step++ { // so that none is starved
		i := (start + step) % n
		done := requests[i].Done()
		if done == finished {
			return i, nil
		}
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(done)}
	}
	cases[n] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}
	if i, _, _ := reflect.Select(cases); i < n {
		return i, nil
	}
	return -1, &ucs.OpError{Op: "wait", Err: ctx.Err()}
}
