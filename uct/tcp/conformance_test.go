package tcp_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

func overLoopback(variables ...string) func(*testing.T) gtest.Pair {
	return func(t *testing.T) gtest.Pair {
		c, err := config.Load(gtest.Env(variables...), tcp.New().Settings()...)
		require.NoError(t, err)
		side := gtest.Side{Transport: tcp.New(), Device: "lo", Config: c}
		return gtest.Pair{A: side, B: side}
	}
}

func TestConformance(t *testing.T) { gtest.Transport(t, overLoopback()) }
