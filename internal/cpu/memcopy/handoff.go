package memcopy

import "time"

// Handoff copies into a buffer that another core reads, lap after lap. Where the two
// share no cache, taking each line back from the reader is several times slower than
// writing past the cache, so it times some copies and chooses. The zero value is ready.
type Handoff struct {
	credit int // bytes until the next timed copy
	slow   int // such copies in a row that were slow
	// spell is for how many bytes it last wrote past the cache. That doubles each time,
	// so that a few page faults cost little.
	spell int
}

const (
	// MinHandoff is the size from which a Handoff pays: each copy past the cache ends
	// with a fence of half a microsecond.
	MinHandoff = 16 << 10
	// A cached copy is slow below 6 GB/s. Near it reaches 25, and far 4.
	slowBytesPerNanosecond = 6
	slowSamples            = 8
	sampleEvery            = 512 << 10
	maxSpell               = 64 << 20
)

var epoch = time.Now() // time.Since reads only one of the two clocks

// Copy is like the function of that name.
func (h *Handoff) Copy(dst, src []byte) {
	switch h.credit -= len(src); {
	case h.credit < 0:
		start := time.Since(epoch)
		Copy(dst, src)
		h.learn(len(src), time.Since(epoch)-start)
	case h.slow == slowSamples:
		CopyPart(dst, src, maxSpell)
	default:
		Copy(dst, src)
	}
}

func (h *Handoff) learn(size int, took time.Duration) {
	if took <= time.Duration(size/slowBytesPerNanosecond) {
		*h = Handoff{credit: sampleEvery}
	} else if h.slow = h.slow%slowSamples + 1; h.slow == slowSamples {
		h.spell = min(max(2*h.spell, sampleEvery), maxSpell)
		h.credit = h.spell
	} else {
		h.credit = 0
	}
}
