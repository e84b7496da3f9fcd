//go:build !purego || race

package cpu

// Ticks reads the processor's counter. It costs a fraction of [time.Now].
func Ticks() uint64

// Pause tells the processor that the caller is polling.
func Pause()

// Peek loads a byte that another process or a device writes, before any later
// load. The race detector does not see it.
//
//go:noescape
func Peek(p *byte) byte
