package core_test

import (
	"context"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
)

// slow is an operation that ends with its one job.
type slow struct {
	core.Request
	do func()
}

func (s *slow) Do()                        { s.do() }
func (s *slow) Done()                      { s.Complete(nil) }
func (s *slow) GiveUp(ctx context.Context) { s.Fail(ctx.Err()) }
func (*slow) Recycle()                     {}

func startSlow(e *core.Endpoint, do func()) *slow {
	s := &slow{do: do}
	e.Worker().Start(&s.Request, s, "slow", e)
	return s
}

func TestACallerRunsItsOwnJobWithoutTheLock(t *testing.T) {
	for name, finish := range map[string]func(*coretest.Harness, *slow){
		"waiting": func(h *coretest.Harness, s *slow) {
			defer h.Unlock()
			require.NoError(t, s.Consume(t.Context()))
		},
		"starting": func(h *coretest.Harness, s *slow) {
			handle := s.Handle()
			h.Unlock()
			require.NoError(t, handle.Wait(t.Context()))
		},
	} {
		h := coretest.New(t, nil)
		e, _ := h.Connect(t, core.NativeCaps)
		var stack string
		h.Lock()
		s := startSlow(e, func() {
			h.Stats() // which takes the lock
			stack = string(debug.Stack())
		})
		s.Offload(s)
		finish(h, s)
		require.Contains(t, stack, "testing.tRunner", name)
	}
}

// The job ends only after the bystander's call, so a bystander that ran it would hang.
func TestNobodyIsHeldUpByAnothersJob(t *testing.T) {
	wait := func(h *coretest.Harness, s *slow) {
		defer h.Unlock()
		require.NoError(t, s.Consume(t.Context()))
	}
	for name, c := range map[string]struct {
		samePeer, takesJobs bool
		finish              func(*coretest.Harness, *slow)
	}{
		"waiting":                   {finish: wait},
		"waiting for the same peer": {samePeer: true, finish: wait},
		"with jobs of its own":      {takesJobs: true, finish: wait},
		"polling": {finish: func(h *coretest.Harness, s *slow) {
			handle := s.Handle()
			h.Unlock()
			for !handle.Ready() {
				require.NoError(t, t.Context().Err())
			}
			require.NoError(t, handle.Wait(t.Context()))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := coretest.New(t, nil)
			busy, conn := h.Connect(t, core.NativeCaps)
			other := busy
			if !c.samePeer {
				other, _ = h.Connect(t, core.NativeCaps)
			}
			served := make(chan struct{})
			h.Lock()
			bystander := startSlow(other, nil)
			if c.takesJobs {
				bystander.TakeJobs()
			}
			long := startSlow(busy, func() {
				conn.InPoll(bystander.Done) // which needs somebody else to poll
				<-served
			})
			handle := long.Handle()
			long.Offload(long)
			c.finish(h, bystander)
			close(served)
			require.NoError(t, handle.Wait(t.Context()))
		})
	}
}

func TestAJobThatNobodyWaitsForIsRun(t *testing.T) {
	h := coretest.New(t, nil)
	e, _ := h.Connect(t, core.NativeCaps)
	ran := make(chan struct{})
	h.Do(func() {
		s := startSlow(e, func() { close(ran) })
		s.Offload(s)
		s.Release()
	})
	<-ran
}

// The second job ends only after the call, so a caller that ran it would hang.
func TestACallerLeavesFurtherJobsWhenItsWaitIsOver(t *testing.T) {
	for name, want := range map[string]error{"finished": nil, "given up": context.Canceled} {
		t.Run(name, func(t *testing.T) {
			h := coretest.New(t, nil)
			e, _ := h.Connect(t, core.NativeCaps)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			returned, ran := make(chan struct{}), make(chan struct{})
			h.Lock()
			first := startSlow(e, cancel)
			second := startSlow(e, func() {
				<-returned
				close(ran)
			})
			first.Offload(first)
			second.Offload(second)
			second.Release()
			awaited := &first.Request
			if want != nil {
				first.Release()
				awaited = startFlushLike(e)
			}
			err := awaited.Consume(ctx)
			h.Unlock()
			close(returned)
			require.ErrorIs(t, err, want)
			<-ran
		})
	}
}

// flushLike waits for the jobs of others, and so can be given up at once.
type flushLike struct{ core.Request }

func (f *flushLike) GiveUp(ctx context.Context) { f.Complete(ctx.Err()) }
func (*flushLike) Recycle()                     {}

func startFlushLike(e *core.Endpoint) *core.Request {
	f := new(flushLike)
	e.Worker().Start(&f.Request, f, "flush", e)
	f.TakeJobs()
	return &f.Request
}
