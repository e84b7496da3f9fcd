package core

import (
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
)

// Wrap makes, and counts, the error of a caller's operation. Like the rest of this file,
// it needs no lock.
func (e *Endpoint) Wrap(op string, err error) error {
	e.CountError()
	return e.Describe(op, err)
}

// Wrap is [Endpoint.Wrap] for an operation that has no endpoint.
func (w *Worker) Wrap(op string, err error) error {
	w.CountError()
	return &ucs.OpError{Op: op, Err: err}
}

// Describe is Wrap for an error that does not count.
func (e *Endpoint) Describe(op string, err error) error {
	return &ucs.OpError{Op: op, Peer: e.PeerName(), Err: err}
}

// Undescribed takes off what Wrap or Describe has added, for a caller that names the
// operation itself.
func Undescribed(err error) error {
	if op, ok := err.(*ucs.OpError); ok { //nolint:errorlint // only the outermost is replaced
		return op.Err
	}
	return err
}

// CountError counts an operation that was refused, has failed or was given up.
func (e *Endpoint) CountError() {
	if !e.hidden {
		e.errors.Add(1)
		e.worker.CountError()
	}
}

// CountError is [Endpoint.CountError] for an operation that has no endpoint.
func (w *Worker) CountError() { w.errors.Add(1) }

// NoteRejected logs and counts a peer that we have turned away.
func (w *Worker) NoteRejected(client, reason string) {
	w.rejected.Add(1)
	w.Log.Info("connection rejected", zap.String("client", client), zap.String("reason", reason))
}
