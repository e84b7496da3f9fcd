//go:build race || purego

package direct

import "sync/atomic"

// publish stores a word of a doorbell record, after the caller's barrier. The atomic
// store also shows the race detector how a software device learns of our entries.
func publish(word *uint32, value uint32) { atomic.StoreUint32(word, bigEndian(value)) }
