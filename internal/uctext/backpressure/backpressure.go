// Package backpressure lets ucp stop retrying the sends to a peer that does not read.
package backpressure

// Endpoint is a [uct.Endpoint] that can tell when a refused Send is worth another try.
type Endpoint interface {
	// AwaitRoom follows a Send that gave [uct.ErrBusy]. It reports true if only the peer can
	// make room. Progress then calls r once when that may have happened, unless the
	// endpoint ends first.
	AwaitRoom(r Resumer) bool
}

// Resumer runs inside Progress, as a handler does.
type Resumer interface{ Resume() }

// Waiter is where an [Endpoint] keeps its Resumer.
type Waiter struct{ resumer Resumer }

// KeepIf keeps r if the endpoint is stalled, and returns that.
func (w *Waiter) KeepIf(stalled bool, r Resumer) bool {
	if stalled {
		w.resumer = r
	}
	return stalled
}

// Resume calls the Resumer, if one waits.
func (w *Waiter) Resume() {
	if r := w.resumer; r != nil {
		w.resumer = nil
		r.Resume()
	}
}
