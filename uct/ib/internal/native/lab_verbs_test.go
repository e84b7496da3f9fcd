//go:build rdmalab

package native_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/uct/ib/internal/native"
)

func TestLabVerbs(t *testing.T) {
	name, _ := os.Hostname()
	require.Equal(t, "rdma-lab", name, "run this with make test-rdma")
	side := func(device string) gtest.VerbsSide {
		return gtest.VerbsSide{Provider: native.New(), Device: device, GIDs: []int{1, 2}}
	}
	gtest.Verbs(t, func(*testing.T) gtest.VerbsPair { return gtest.VerbsPair{A: side("rxe0"), B: side("rxe1")} })
}
