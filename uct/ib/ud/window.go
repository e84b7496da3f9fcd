package ud

const initialWindow = 16

// window is how many packets may be on their way. It doubles each round trip up
// to a threshold, then grows by one, and shrinks on loss.
type window struct {
	size, threshold, credit uint16
}

func newWindow(limit int) window {
	return window{size: uint16(min(initialWindow, limit)), threshold: uint16(limit)}
}

// grow follows the ack of one packet.
func (w *window) grow(limit int) {
	w.credit++
	if w.size < w.threshold || w.credit >= w.size {
		w.size, w.credit = min(w.size+1, uint16(limit)), 0
	}
}

// halve follows a gap: later packets still arrive.
func (w *window) halve() {
	w.size = max(w.size/2, 1)
	w.threshold, w.credit = w.size, 0
}

// collapse follows a silence.
func (w *window) collapse() {
	if w.size > 1 {
		w.halve()
		w.size = 1
	}
}
