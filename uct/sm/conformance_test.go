package sm_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/uct/sm"
)

func TestSelfConformance(t *testing.T) { gtest.Transport(t, gtest.Loopback(sm.Self())) }

func TestShmConformance(t *testing.T) { gtest.Transport(t, gtest.SameHost(sm.Shm())) }

func TestShmLoopbackConformance(t *testing.T) { gtest.Transport(t, gtest.Loopback(sm.Shm())) }

func TestCMAConformance(t *testing.T) { gtest.Transport(t, gtest.SameHost(sm.CMA())) }
