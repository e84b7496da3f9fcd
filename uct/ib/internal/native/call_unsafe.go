//go:build cgo && !race && !go1.27

package native

import "unsafe"

// briefCgoCalls is how many cgo calls a callBriefly is in this build.
const briefCgoCalls = 0

// callBriefly runs the C function void f(void *arg) on the thread's own stack,
// without telling the scheduler. It is to cgo what RawSyscall is to Syscall: f
// must not block or call Go, and a collection waits for it.
//
// Where a cgo call outlasts a tick of the runtime's monitor, as a software
// adapter's doorbell does, the monitor hands the P to another thread and keeps
// ticking at its fastest, which costs more than the call.
//
// The function is the runtime's own, so the build constraint admits only the
// releases that it was checked against. The race detector needs cgo's ordering.
//
//go:linkname callBriefly runtime.asmcgocall
//go:noescape
func callBriefly(f, arg unsafe.Pointer) int32
