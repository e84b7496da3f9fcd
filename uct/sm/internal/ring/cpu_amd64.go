//go:build !purego

package ring

import "sync/atomic"

// storeRelease is a plain store, which on amd64 follows all earlier ones. An
// atomic one would stall until it has won the line from the polling reader.
//
//go:noescape
func storeRelease(p *atomic.Uint64, v uint64)

//go:noescape
func prefetchForWrite(p *byte)
