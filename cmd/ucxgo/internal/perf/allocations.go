package perf

import "runtime"

// allocations counts the heap objects that each side's process made in a round.
type allocations struct{ client, server uint64 }

// mallocs returns the number of heap objects made so far. It stops the world for
// some microseconds, which is the price of an exact count.
func mallocs() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
