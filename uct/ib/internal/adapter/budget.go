package adapter

import (
	"sync/atomic"

	"github.com/ucxgo/ucxgo/ucs/config"
)

const (
	minBuffers, usualBuffers, maxBuffers = 16, 128, 1024
	// limitPerBuffer is how much the process must be allowed to lock for each receive buffer
	// of one sharer, so that the usual 8 MiB give one port usualBuffers.
	limitPerBuffer = 64 << 10
	// receiveShare is the part of the limit that a receive queue may take with more than
	// usualBuffers. The limit is for all workers, ports and registered buffers together.
	receiveShare = 256
)

// Budget is what decides the length of queues, for all devices of a context.
type Budget struct {
	// Ports is how many are usable. It is final before an interface opens.
	Ports int

	lazy atomic.Int32 // interfaces that have called Join
}

// Join is for an interface that makes its queues only when it needs them. It returns the
// sharers for [View.Allowance]: the first gets the most, as a worker seldom uses many ports.
func (b *Budget) Join() (sharers int) {
	sharers = int(b.lazy.Add(1))
	if b.Ports > 2 { // their other queues have taken more
		sharers *= 2
	}
	return sharers
}

// Leave undoes Join.
func (b *Budget) Leave() { b.lazy.Add(-1) }

// Allowance is how long an interface's queues should be, where the user has not said.
type Allowance struct {
	// Buffers is how many receive buffers suit the limit on locked memory.
	Buffers int

	table  *config.Table
	config *config.Config
}

// Allowance is for buffers of a size, and an interface that gets one of so many equal parts.
func (v *View) Allowance(table *config.Table, size, sharers int) Allowance {
	n, limit := usualBuffers, v.Device.LockedMemoryLimit()
	for n < maxBuffers && uint64(2*n*size) <= limit/receiveShare {
		n *= 2
	}
	for n > minBuffers && limit > 0 && uint64(n*sharers) > limit/limitPerBuffer {
		n /= 2
	}
	return Allowance{n, table, v.Env.Config}
}

// Receives returns how many receive buffers to post.
func (a Allowance) Receives() int {
	if n := receiveQueueKey.Via(a.table).Get(a.config); !n.Auto {
		return n.Value
	}
	return a.Buffers
}

// Bound returns a key's value. If that is the default and locked memory is short, it is no more than most.
func (a Allowance) Bound(key config.Key[int], most int) int {
	key = key.Via(a.table)
	if a.Buffers < usualBuffers && key.Source(a.config).IsDefault() {
		return min(key.Get(a.config), most)
	}
	return key.Get(a.config)
}
