//go:build !amd64 || race || purego

package word

import "sync/atomic"

// Release stores v after all earlier loads and stores.
func Release(p *atomic.Uint64, v uint64) { p.Store(v) }

// ReleaseLow clears the low 32 bits in the same way, and leaves the others.
func ReleaseLow(p *atomic.Uint64) { p.And(^uint64(1<<32 - 1)) }
