//go:build !race && !purego

package direct

// publish stores a word of a doorbell record, after the caller's barrier.
func publish(word *uint32, value uint32) { *word = bigEndian(value) }
