//go:build cgo && (race || go1.27)

package native

import "unsafe"

// briefCgoCalls is how many cgo calls a callBriefly is in this build.
const briefCgoCalls = 1

func callBriefly(f, arg unsafe.Pointer) { call(f, arg) }
