package ucs_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestOpErrorNamesOperationPeerAndCause(t *testing.T) {
	cause := fmt.Errorf("%w: %w", ucs.ErrPeerFailed, syscall.ECONNRESET)
	err := &ucs.OpError{Op: "put", Peer: "5f3a", Err: cause}
	require.EqualError(t, err, "put (peer 5f3a): peer failed: connection reset by peer")
	require.ErrorIs(t, err, ucs.ErrPeerFailed)
	require.ErrorIs(t, err, syscall.ECONNRESET)
	require.NotErrorIs(t, err, ucs.ErrAccess)
	require.EqualError(t, &ucs.OpError{Op: "alloc", Err: ucs.ErrClosed}, "alloc: closed")
}

func TestExhaustedIsALimit(t *testing.T) {
	require.ErrorIs(t, ucs.ErrExhausted, ucs.ErrLimit)
	require.NotErrorIs(t, ucs.ErrLimit, ucs.ErrExhausted)
}
