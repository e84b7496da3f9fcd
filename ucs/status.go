// Package ucs is the bottom layer of ucxgo: the statuses that every error
// wraps, and the clock that timers run on.
package ucs

import (
	"errors"
	"fmt"
)

// The statuses. Test for them with [errors.Is]; an error may match several.
var (
	// ErrNoZeroCopy means that only emulation could serve a put, get or atomic,
	// and emulation is forbidden. No byte moved and the endpoint is usable.
	ErrNoZeroCopy = errors.New("no zero-copy path")
	// ErrAccess means that an operation was out of range, lacked the right, or
	// named a region that its owner has closed.
	ErrAccess = errors.New("access denied")
	// ErrRevoked is the ErrAccess of a region that its owner has closed, and matches
	// ErrAccess too.
	ErrRevoked = fmt.Errorf("%w", ErrAccess)
	// ErrOutcomeUnknown means that the path of an atomic broke before its answer came. It
	// was applied once or not at all, and the endpoint is usable.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrPeerFailed means that the peer died, left, fell silent or broke the
	// protocol. The operation may have been applied in whole or in part.
	ErrPeerFailed = errors.New("peer failed")
	// ErrPeerClosed is the ErrPeerFailed of a peer that has closed the endpoint in order,
	// after all that it sent. It matches ErrPeerFailed too.
	ErrPeerClosed = fmt.Errorf("%w", ErrPeerFailed)
	// ErrTimeout means that a peer did not answer within the peer timeout.
	// A caller's own deadline gives the context's error instead.
	ErrTimeout = errors.New("peer timed out")
	// ErrUnreachable means that no transport leads to the peer.
	ErrUnreachable = errors.New("peer unreachable")
	// ErrRejected means that one side did not admit the other.
	ErrRejected = errors.New("connection rejected")
	// ErrInvalid means a bad argument or setting, or a damaged address or key.
	ErrInvalid = errors.New("invalid argument")
	// ErrTruncated means that a message was longer than the buffer for it.
	ErrTruncated = errors.New("message truncated")
	// ErrClosed means that the object, or one that it belongs to, was closed.
	ErrClosed = errors.New("closed")
	// ErrLimit means that descriptors, memory or a device's resources ran out.
	// The message names the limit.
	ErrLimit = errors.New("limit reached")
	// ErrExhausted is the ErrLimit of descriptors, memory and address space, and
	// matches ErrLimit too. It says nothing about a path. So when a transport gives
	// it, ucp fails the call, and does not settle for a slower transport.
	ErrExhausted = fmt.Errorf("%w", ErrLimit)
	// ErrUnsupported is [errors.ErrUnsupported].
	ErrUnsupported = errors.ErrUnsupported
)

// OpError says which operation failed, towards which peer, and why.
type OpError struct {
	Op   string // such as "put" or "connect"
	Peer string // empty for a local operation
	Err  error  // wraps a status, or the context's error
}

func (e *OpError) Error() string {
	if e.Peer == "" {
		return e.Op + ": " + e.Err.Error()
	}
	return e.Op + " (peer " + e.Peer + "): " + e.Err.Error()
}

func (e *OpError) Unwrap() error { return e.Err }
