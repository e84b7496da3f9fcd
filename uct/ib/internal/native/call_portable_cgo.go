//go:build cgo && (race || go1.27)

package native

import "unsafe"

func callBriefly(f, arg unsafe.Pointer) { call(f, arg) }
