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

// Catch calls f, and returns [Err] if a fault ended it. The deferred calls of f
// have then run, and the rest of it has not. A fault in C code is not caught.
func Catch(f func()) (err error) {
	before, returned := debug.SetPanicOnFault(true), false
	defer func() {
		debug.SetPanicOnFault(before)
		if !returned {
			err = faultOf(recover())
		}
	}()
	f()
	returned = true
	return nil
}

// Copy is [memcopy.Copy] under [Catch], written out to save a call.
func Copy(dst, src []byte) (err error) {
	before, returned := debug.SetPanicOnFault(true), false
	defer func() {
		debug.SetPanicOnFault(before)
		if !returned {
			err = faultOf(recover())
		}
	}()
	memcopy.Copy(dst, src)
	returned = true
	return nil
}

// faultOf takes what recover has returned, and panics again unless that is a fault.
func faultOf(recovered any) error {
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
