package native

import "C"

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/ucxgo/ucxgo/ucs"
)

// Mistakes that libibverbs would answer with a crash.
var (
	errClosed  = fmt.Errorf("%w%.0w", ucs.ErrClosed, syscall.EINVAL)
	errForeign = fmt.Errorf("a queue or address handle is missing, closed or another device's: %w", syscall.EINVAL)
	errPort    = fmt.Errorf("no such port or table entry: %w", syscall.EINVAL)
)

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s%.0w%.0w", fmt.Sprintf(format, args...), ucs.ErrUnsupported, syscall.EOPNOTSUPP)
}

// errnoOf reads a result that is 0, an errno of either sign, or -1 with errno
// set. errno is the second value of that cgo call, which read it on its thread.
func errnoOf(result C.int, errno error) error {
	switch {
	case result == 0:
		return nil
	case result != -1:
		return syscall.Errno(max(result, -result))
	case errno == nil:
		return syscall.EIO
	}
	return errno
}

func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", call, err)
}

// run makes a call that returns a status, again if a signal interrupts it.
func run(name string, call func() (C.int, error)) error {
	for {
		if err := errnoOf(call()); !errors.Is(err, syscall.EINTR) {
			return failed(name, err)
		}
	}
}

// create is [run] for a constructor.
func create[T any](name string, call func() (*T, error)) (object *T, err error) {
	err = run(name, func() (C.int, error) {
		if object, err = call(); object == nil {
			return -1, err
		}
		return 0, nil
	})
	return object, err
}

// destroy is [run] for a destructor. It clears *object, and does nothing once it is clear.
func destroy[T any](name string, object **T, call func() C.int) error {
	if *object == nil {
		return nil
	}
	err := run(name, func() (C.int, error) { return call(), nil })
	if err == nil {
		*object = nil
	}
	return err
}
