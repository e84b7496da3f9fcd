// Package traffic keeps one end of an endpoint busy with operations that check their own
// results, for the tests that break its paths meanwhile. Both ends run it.
package traffic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// End is what the traffic runs on.
type End struct {
	Worker   *ucp.Worker
	Endpoint *ucp.Endpoint
	// Remote is a zeroed region of the peer's, [Extra] bytes longer than Inbox.
	Remote *ucp.Remote
	// Inbox takes the messages. Its length, the same at both ends, is that of the longest operation.
	Inbox []byte
}

// Load is running traffic: messages in both directions, puts and posts that gets read back, and atomics.
type Load struct {
	End
	ctx      context.Context //nolint:containedctx // ends with the first error
	fail     context.CancelCauseFunc
	running  sync.WaitGroup
	stopping atomic.Bool
	steps    [5]atomic.Uint64 // of each kind
	source   []byte
	readBack []byte

	// The atomics that have been applied, and those since then whose outcome is unknown.
	applied, doubtful uint64
	atomics           Atomics
}

// Atomics counts those that have failed in the ways that a lost path allows.
type Atomics struct{ Unknown, WithoutPath int }

// Extra is the start of the region, which has the atomics' counter and then the target of the posts.
const Extra = counterSize + postSize

const (
	counterSize, postSize = 8, 56
	// shifts is how many steps have different bytes.
	shifts = 4093
	// lastTag marks the last message. The rest of a tag is the message's number.
	lastTag = 1 << 63
)

var errStopped = errors.New("the traffic has stopped")

// Start starts the traffic, which fails when ctx ends.
func Start(ctx context.Context, end End) *Load {
	l := &Load{End: end, source: make([]byte, len(end.Inbox)+shifts), readBack: make([]byte, len(end.Inbox))}
	_, _ = rand.NewChaCha8([32]byte{}).Read(l.source) // it never fails
	l.ctx, l.fail = context.WithCancelCause(ctx)
	for kind, step := range []func(n uint64) error{l.send, l.receive, l.putAndGet, l.post, l.count} {
		l.running.Go(func() { l.repeat(step, &l.steps[kind]) })
	}
	return l
}

func (l *Load) repeat(step func(n uint64) error, done *atomic.Uint64) {
	for {
		if err := step(done.Load()); err != nil {
			if !errors.Is(err, errStopped) {
				l.fail(fmt.Errorf("step %d: %w", done.Load(), err))
			}
			return
		}
		done.Add(1)
	}
}

// Advance waits until each kind of operation has both begun and ended, since the call.
func (l *Load) Advance() error {
	var targets [len(l.steps)]uint64
	for kind := range targets {
		targets[kind] = l.steps[kind].Load() + 2
	}
	for kind, target := range targets {
		for l.steps[kind].Load() < target && l.ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
	return context.Cause(l.ctx)
}

// Stop begins no more operations.
func (l *Load) Stop() { l.stopping.Store(true) }

// Wait returns when both ends have stopped and all of the peer's messages have come, or with
// the first error.
func (l *Load) Wait() (Atomics, error) {
	l.running.Wait()
	defer l.fail(errStopped)
	return l.atomics, context.Cause(l.ctx)
}

func (l *Load) data(n uint64, size int) []byte { return l.source[n%shifts:][:size] }

func (l *Load) message(n uint64) []byte {
	sizes := [...]int{8, 100, len(l.Inbox), 0, 3000, 20_000, len(l.Inbox) / 3}
	return l.data(n, sizes[n%uint64(len(sizes))])
}

func (l *Load) send(n uint64) error {
	if !l.stopping.Load() {
		return l.Endpoint.SendTag(l.ctx, n, l.message(n))
	}
	if err := l.Endpoint.SendTag(l.ctx, n|lastTag, l.message(n)); err != nil {
		return err
	}
	return errStopped
}

func (l *Load) receive(n uint64) error {
	info, err := l.Worker.RecvTag(l.ctx, 0, 0, l.Inbox)
	switch {
	case err != nil:
		return err
	case info.Tag&^lastTag != n:
		return fmt.Errorf("message %d has come out of turn", info.Tag&^lastTag)
	case !bytes.Equal(l.message(n), l.Inbox[:info.Length]):
		return fmt.Errorf("a message of %d bytes has come changed", info.Length)
	case info.Tag != n:
		return errStopped
	}
	return nil
}

func (l *Load) putAndGet(n uint64) error {
	if l.stopping.Load() {
		return errStopped
	}
	data := l.data(n, len(l.readBack))
	if err := l.Remote.Put(l.ctx, Extra, data); err != nil {
		return err
	}
	return l.expect(Extra, data, l.readBack)
}

// post overwrites the same bytes behind fences, and the last must stay.
func (l *Load) post(n uint64) error {
	const burst = 2
	if l.stopping.Load() {
		return errStopped
	}
	var data []byte
	for i := range uint64(burst) {
		data = l.data(n*burst+i, postSize)
		if err := l.Remote.PostPut(l.ctx, counterSize, data); err != nil {
			return err
		}
		l.Endpoint.Fence()
	}
	return l.expect(counterSize, data, make([]byte, postSize))
}

func (l *Load) expect(offset uint64, want, buf []byte) error {
	if err := l.Remote.Get(l.ctx, offset, buf); err != nil {
		return err
	}
	if !bytes.Equal(want, buf) {
		return errors.New("a get has read other bytes than were put")
	}
	return nil
}

func (l *Load) count(uint64) error {
	if l.stopping.Load() {
		return errStopped
	}
	old, err := l.Remote.FetchAdd64(l.ctx, 0, 1)
	switch {
	case errors.Is(err, ucs.ErrOutcomeUnknown):
		l.doubtful++
		l.atomics.Unknown++
	case errors.Is(err, ucs.ErrNoZeroCopy):
		l.atomics.WithoutPath++
		time.Sleep(20 * time.Millisecond)
	case err != nil:
		return err
	case old < l.applied || old > l.applied+l.doubtful:
		return fmt.Errorf("the counter is %d after %d atomics, and %d that may have been applied", old, l.applied, l.doubtful)
	default:
		l.applied, l.doubtful = old+1, 0
	}
	return nil
}
