//go:build !purego

package spin

// Pause tells the CPU that it is spinning, which lets the polled line arrive sooner.
func Pause()
