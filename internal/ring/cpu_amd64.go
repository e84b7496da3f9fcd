//go:build !purego

package ring

// prefetchForWrite asks for the cache lines of n bytes, at least one, at p.
//
//go:noescape
func prefetchForWrite(p *byte, n int)
