package sm_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/uct/sm"
)

func TestSelfConformance(t *testing.T) { gtest.Transport(t, gtest.Loopback(sm.Self())) }

func TestShmConformance(t *testing.T) { gtest.Transport(t, gtest.SameHost(sm.Shm())) }

func TestShmLoopbackConformance(t *testing.T) { gtest.Transport(t, gtest.Loopback(sm.Shm())) }

func TestCMAConformance(t *testing.T) { gtest.Transport(t, gtest.SameHost(sm.CMA())) }

// Without the claim, the suite skips its checks of bad memory.
func TestAllClaimToBeFaultSafe(t *testing.T) {
	for _, name := range []string{"self", "shm", "cma"} {
		require.True(t, newNode(t, name).resource.Caps.FaultSafe, name)
	}
}
