//go:build !amd64 || purego

package ring

import "sync/atomic"

func storeRelease(p *atomic.Uint64, v uint64) { p.Store(v) }

func prefetchForWrite(*byte) {}
