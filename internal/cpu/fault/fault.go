// Package fault turns a memory fault into an error. A program's buffer may be
// read-only, unmapped, or part of a file that has been truncated, and an access
// that a peer sets off must not end the process.
package fault

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/ucs"
)

// Err is the result of an access that faulted. It is returned bare.
var Err = fmt.Errorf("%w: the memory is read-only, unmapped, or past the end of its file", ucs.ErrAccess)

// Guard is [Catch] in parts, for a function to which one more call matters:
//
//	guard := fault.Begin()
//	defer func() {
//		if guard.End() {
//			err = fault.Of(recover())
//		}
//	}()
//	...
//	guard.Passed()
type Guard struct{ before, passed bool }

// Begin makes this goroutine's faults panic.
func Begin() Guard { return Guard{before: debug.SetPanicOnFault(true)} }

// Passed follows the last access that may fault.
func (g *Guard) Passed() { g.passed = true }

// End undoes Begin, and reports whether the function was cut short.
func (g *Guard) End() bool {
	debug.SetPanicOnFault(g.before)
	return !g.passed
}

// Catch calls f, and returns [Err] if a fault ended it. The deferred calls of f
// have then run, and the rest of it has not. A fault in C code is not caught.
func Catch(f func()) (err error) {
	guard := Begin()
	defer func() {
		if guard.End() {
			err = Of(recover())
		}
	}()
	f()
	guard.Passed()
	return nil
}

// Copy is [memcopy.Copy] under a guard.
func Copy(dst, src []byte) (err error) {
	guard := Begin()
	defer func() {
		if guard.End() {
			err = Of(recover())
		}
	}()
	memcopy.Copy(dst, src)
	guard.Passed()
	return nil
}

// Of takes what recover has returned, and panics again unless that is a fault.
func Of(recovered any) error {
	switch recovered.(type) {
	case nil, addressError: // nil after runtime.Goexit
		return Err
	default:
		panic(recovered)
	}
}

// addressError is the runtime's panic for a fault that is no nil dereference.
type addressError interface {
	runtime.Error
	Addr() uintptr
}

// minPage is the smallest page of any machine.
const minPage = 4096

// Touch reads a byte of each page of b. Under [Catch], it finds a bad buffer before
// code that could not be left halfway gets to read it.
//
//go:noinline
func Touch(b []byte) (sum byte) {
	for i := len(b) - 1; i > 0; i -= minPage {
		sum += b[i]
	}
	if len(b) > 0 {
		sum += b[0]
	}
	return sum
}
