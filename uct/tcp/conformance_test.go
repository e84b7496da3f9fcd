package tcp_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

func overLoopback(variables ...string) func(*testing.T) gtest.Pair {
	return func(*testing.T) gtest.Pair {
		side := gtest.Side{Transport: tcp.New(), Device: "lo", Config: gtest.Env(variables...)}
		return gtest.Pair{A: side, B: side}
	}
}

func TestConformance(t *testing.T) { gtest.Transport(t, overLoopback()) }
