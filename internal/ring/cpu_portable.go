//go:build !amd64 || purego

package ring

func prefetchForWrite(*byte, int) {}
