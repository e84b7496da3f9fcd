//go:build purego

package spin

// Pause does nothing, since only assembly can tell the CPU that it is spinning.
func Pause() {}
