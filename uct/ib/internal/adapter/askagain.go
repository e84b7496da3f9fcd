package adapter

import (
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// askAgainAfter is longer than a neighbour takes to give its MAC address.
const askAgainAfter = 10 * time.Millisecond

// Acquire is [Path.Acquire], inside a call of Start. If a neighbour answers very soon, Linux
// may miss that and wait out its timeout of a second, while a new call would succeed at once.
// So a slow call gets a second beside it, and the first result counts.
func (r *Resolver) Acquire(path *Path) (*Handle, error) {
	if path.Local.Type == verbs.IB {
		return path.Acquire()
	}
	type result struct {
		handle *Handle
		err    error
	}
	results, decided := make(chan result), make(chan struct{})
	defer close(decided)
	attempt := func() {
		h, err := path.Acquire()
		select {
		case results <- result{h, err}:
		case <-decided:
			if err == nil {
				_ = h.Release() // nobody is left to tell
			}
		}
	}
	r.workers.Go(attempt)
	var first result
	select {
	case first = <-results:
	case <-time.After(askAgainAfter): // the kernel's time, whatever the context's clock
		r.workers.Go(attempt)
		first = <-results
	}
	return first.handle, first.err
}
