//go:build !cgo

package native

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestWithoutCgo(t *testing.T) {
	_, err := New().Devices()
	require.ErrorIs(t, err, ucs.ErrUnsupported)
	require.ErrorContains(t, err, "CGO_ENABLED=1")
}
