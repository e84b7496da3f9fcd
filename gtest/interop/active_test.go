//go:build interop

package interop_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
)

// Our active messages reach C as a rendezvous only with a threshold.
const withThreshold = "UCX_RNDV_THRESH=8k"

func TestActiveRendezvous(t *testing.T) {
	n := loopback
	n.goEnv = []string{withThreshold}
	byAddress(t, n, goFirst, ucp.CErrorModeNone, 1)
}
