package ucp

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// wrap makes, and counts, the error of a caller's operation. It needs no lock.
func (e *Endpoint) wrap(name string, err error) error {
	e.countError()
	return e.describe(name, err)
}

// wrap is the same for an operation that has no endpoint.
func (w *Worker) wrap(name string, err error) error {
	w.errors.Add(1)
	return &ucs.OpError{Op: name, Err: err}
}

// describe is wrap for an error that does not count.
func (e *Endpoint) describe(name string, err error) error {
	return &ucs.OpError{Op: name, Peer: e.peerName(), Err: err}
}

// undescribed takes off what wrap or describe has added, for a caller that names the
// operation itself.
func undescribed(err error) error {
	if op, ok := err.(*ucs.OpError); ok { //nolint:errorlint // only the outermost is replaced
		return op.Err
	}
	return err
}

func (e *Endpoint) peerName() string { return fmt.Sprintf("%016x", e.peerWorker) }

// causedError is an error whose text already tells its cause.
type causedError struct {
	error
	cause error
}

func (e *causedError) Unwrap() []error {
	if e.cause == nil {
		return []error{e.error}
	}
	return []error{e.error, e.cause}
}
