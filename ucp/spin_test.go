package ucp_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// firstSpin is an unused adapter's share of the 64 polls that a new worker makes before it
// sleeps, however slow the machine.
const firstSpin int64 = 4

// pollCounter notes how often a worker polls its one interface.
type pollCounter struct {
	uct.Transport
	polls       atomic.Int64
	beforeSleep chan int64 // has the count at which the worker first armed the interface
}

func newPollCounter(f *gtest.Fabric) *pollCounter {
	return &pollCounter{Transport: ucp.RDMATransport(f.NewHost()), beforeSleep: make(chan int64, 1)}
}

func (p *pollCounter) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	resources, dropped := p.Transport.Open(env)
	open := resources[0].Open
	resources[0].Open = func(params uct.Params) (uct.Interface, error) {
		inner, err := open(params)
		if err != nil {
			return nil, err
		}
		return &countedPolls{inner.(uct.Dialer), p}, nil
	}
	return resources, dropped
}

type countedPolls struct {
	uct.Dialer
	counter *pollCounter
}

func (c *countedPolls) Progress() int {
	c.counter.polls.Add(1)
	return c.Dialer.Progress()
}

func (c *countedPolls) Arm() bool {
	select {
	case c.counter.beforeSleep <- c.counter.polls.Load():
	default:
	}
	return c.Dialer.Arm()
}

func TestSpinPolicies(t *testing.T) {
	// exchange has a worker with that policy wait for a message.
	exchange := func(t *testing.T, policy ucp.SpinPolicy) *pollCounter {
		f := gtest.NewFabric(t, ibmock.RoCEHost())
		o, counter := rankOptions("UCX_TLS=ud_verbs"), newPollCounter(f)
		o.Transports = []uct.Transport{counter}
		node, err := ucp.NewContext(o)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, node.Close()) })
		w, err := node.NewWorker(ucp.WorkerOptions{Spin: policy})
		require.NoError(t, err)
		if policy != ucp.SpinAlways {
			require.Eventually(t, func() bool { return len(counter.beforeSleep) > 0 }, time.Minute, time.Millisecond, "it sleeps")
		}
		ep, err := f.NewNode(rankOptions("")).Worker.Connect(t.Context(), w.Address())
		require.NoError(t, err)
		require.NoError(t, ep.SendTag(t.Context(), 1, nil))
		_, err = w.RecvTag(t.Context(), 1, ucp.ExactMask, nil)
		require.NoError(t, err)
		return counter
	}
	t.Run("auto", func(t *testing.T) {
		require.GreaterOrEqual(t, <-exchange(t, ucp.SpinAuto).beforeSleep, firstSpin)
	})
	t.Run("never", func(t *testing.T) {
		require.Less(t, <-exchange(t, ucp.SpinNever).beforeSleep, firstSpin)
	})
	t.Run("always", func(t *testing.T) {
		counter := exchange(t, ucp.SpinAlways)
		enough := counter.polls.Load() + 20_000 // far more than fit in SpinAuto's longest spin
		require.Eventually(t, func() bool { return counter.polls.Load() > enough }, time.Minute, time.Millisecond, "it polls while idle")
		require.Empty(t, counter.beforeSleep)
	})
	t.Run("unknown", func(t *testing.T) {
		_, err := gtest.NewNode(t, options(false, "UCX_TLS=self")).Context.NewWorker(ucp.WorkerOptions{Spin: ucp.SpinNever + 1})
		require.ErrorIs(t, err, ucs.ErrInvalid)
	})
}
