package model_test

import (
	"math/rand/v2"
	"slices"
	"sort"
)

// maxSize is a little more than the largest piece that ucp hands to a transport.
const maxSize = 2<<20 + 256

// payloads is where all data comes from. Its bytes are 1 to 127, so none looks like
// fresh or closed memory, or like a scribble.
var payloads = func() []byte {
	b, random := make([]byte, 8<<20), rand.New(rand.NewPCG(0, 0))
	for i := range b {
		b[i] = byte(1 + random.IntN(127))
	}
	return b
}()

// payload returns n bytes, which must not be changed.
func (p *program) payload(n int) []byte { return payloads[p.random.IntN(len(payloads)-n):][:n] }

// fixedThresholds are the documented sizes at which a protocol or a packet ends.
// size adds the large ones.
func fixedThresholds() []int {
	return []int{0, 8, 64, 256, 1 << 10, 4 << 10, 8 << 10, 8256, 12 << 10, 16 << 10, 32 << 10, 64 << 10}
}

// learnThreshold adds the size at which the costs make e leave the eager protocol.
func (p *program) learnThreshold(e *endpoint) {
	protocol := func(n int) string {
		plan, _ := e.ExplainSend(payloads[:n]) // an endpoint that has failed has no threshold
		return plan.Protocol
	}
	first := protocol(1)
	n := sort.Search(maxSize, func(n int) bool { return n > 0 && protocol(n) != first })
	if n < 256<<10 && !slices.Contains(p.thresholds, n) {
		p.thresholds = append(p.thresholds, n)
	}
}

func (p *program) size() int {
	if p.burstSize > 0 {
		return p.burstSize
	}
	threshold := oneOf(p, p.thresholds...)
	if p.oneIn(50) {
		threshold = oneOf(p, 256<<10, 256<<10, 256<<10, 1<<20, 2<<20)
	}
	// Headers take up to some dozens of a packet's bytes.
	n := threshold + oneOf(p, -1, 0, 1, -p.random.IntN(80), p.random.IntN(threshold/2+2))
	return min(max(n, 0), maxSize)
}

// cut parts n bytes into one to four pieces, some of which may be empty.
func (p *program) cut(n int) (sizes []int) {
	for range p.random.IntN(4) {
		size := oneOf(p, 0, min(n, 1), p.random.IntN(n+1), p.random.IntN(n+1))
		sizes, n = append(sizes, size), n-size
	}
	return append(sizes, n)
}
