package ucp_test

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// graceClock moves only when a grace begins, and then to its end.
type graceClock struct {
	*gtest.Clock
	running atomic.Bool
}

func (c *graceClock) AfterFunc(d time.Duration, f func()) ucs.Timer {
	timer := c.Clock.AfterFunc(d, f)
	if c.running.Load() && d == 100*time.Millisecond {
		go c.Advance(d)
	}
	return timer
}

func TestRequestsUnderOneDeadlineOverrunItOnce(t *testing.T) {
	clock, fabric := &graceClock{Clock: gtest.NewClock()}, gtest.NewFabric(t, ibmock.RoCEHost())
	o := options(false, "UCX_TLS=rc")
	b := fabric.NewNode(o)
	o.Clock = clock
	a := fabric.NewNode(o)
	src, target := a.Alloc(1<<20, ucp.RemoteRead).Bytes(), b.Alloc(1<<20, readWrite)
	var endpoints []*ucp.Endpoint
	var remotes []*ucp.Remote
	for range 8 {
		endpoints = append(endpoints, a.Connect(b))
		remotes = append(remotes, a.Import(endpoints[len(remotes)], target))
	}
	fabric.Pause()
	defer fabric.Resume()
	var requests []ucp.Request
	for i, ep := range endpoints {
		requests = append(requests, must(ep.StartSendTag(1, src)), must(remotes[i].StartPut(0, src)))
	}

	clock.running.Store(true)
	start, deadline := clock.Now(), time.Now()
	for _, req := range requests {
		ctx, cancel := context.WithDeadline(t.Context(), deadline)
		require.Error(t, req.Wait(ctx))
		cancel()
	}
	require.Equal(t, 300*time.Millisecond, clock.Now().Sub(start), "a message, a recall and a device")
}

func TestDialReportsTheCallersDeadlineAsSuch(t *testing.T) {
	a, b := newNode(t, false), newNode(t, false)
	_, address := listen(t, b)
	for range 300 {
		ctx, cancel := context.WithTimeout(t.Context(), rand.N(100*time.Microsecond))
		_, err := a.Worker.Dial(ctx, address)
		cancel()
		if err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, ucs.ErrUnreachable)
		}
	}
}
