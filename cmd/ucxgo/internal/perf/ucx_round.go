package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// The last byte of the buffer that RMA goes to.
const (
	beforeFirstPut = 255 // in ucp_put_lat, where the iterations count from 0
	roundOver      = 1   // in a one-sided test, where it is 0 until then
)

// batchHint names what cannot be seen in a block: with -b, ucx_perftest takes its runs from a file.
const batchHint = "if ucx_perftest has -b, leave that out"

// warmUp plays rounds of 1, 2, 4... iterations. Unlike ours, the last may pass the count.
func (r *ucxRun) warmUp() error {
	start := time.Now()
	for n := uint64(1); n != 0 && n-1 < r.params.Warmup; n *= 2 {
		if _, err := r.round(n, func(sample) {}); err != nil {
			return err
		}
		ours := cperf.Step{Kind: cperf.KindStatus, Status: cperf.StatusOK}
		if time.Since(start) < cperf.WarmupTime {
			ours.Status = cperf.StatusMore
		}
		theirs, err := r.control.take(ours, r.patience)
		if err != nil || ours.Status == cperf.StatusOK && theirs.Status == cperf.StatusOK {
			return err
		}
	}
	return nil
}

func (r *ucxRun) barriers(count int) (err error) {
	for ; count > 0 && err == nil; count-- {
		_, err = r.control.take(cperf.Step{Kind: cperf.KindBarrier}, r.patience)
	}
	return err
}

func (r *ucxRun) round(n uint64, progress func(sample)) (sample, error) {
	r.reset()
	if err := r.barriers(1); err != nil {
		return sample{}, err
	}
	if r.oneSided() && !r.client {
		return sample{}, r.host()
	}
	result, err := r.iterate(n, progress)
	if err != nil {
		return sample{}, err
	}
	r.stats = r.worker.Stats()
	if r.oneSided() {
		if err := r.signal(); err != nil {
			return sample{}, err
		}
	}
	return result, r.barriers(2)
}

// oneSided reports whether the server only owns the memory.
func (r *ucxRun) oneSided() bool { return !r.test.Messages() && !r.test.pingPong }

func (r *ucxRun) reset() {
	last := r.size - 1
	switch {
	case r.test.atomic():
		clear(r.exposed) // C's last compare-and-swap expects that
	case r.oneSided():
		r.local[last], r.exposed[last] = 0, 0
	case !r.test.Messages():
		r.sequence, r.exposed[last] = beforeFirstPut, beforeFirstPut
	}
}

// iterate plays our part in a round. A C peer sends no keepalives, so it also ends one that stands still.
func (r *ucxRun) iterate(n uint64, progress func(sample)) (sample, error) {
	watchdog := time.AfterFunc(r.patience, func() {
		r.interrupt(fmt.Errorf("the run has stood still for %v; see the %s's output, and %s", r.patience, r.control.peer, batchHint))
	})
	defer watchdog.Stop()
	watched := func(s sample) {
		progress(s)
		watchdog.Reset(r.patience)
	}
	if r.test.carrier == streamed { // whose calls take no context
		stream := r.ep.Stream()
		expire := stream.SetDeadline
		if r.owesReceipt() {
			expire = stream.SetReadDeadline
		}
		defer context.AfterFunc(r.ctx, func() { _ = expire(time.Now()) })()
	}
	before := mallocs()
	result, err := r.play(n, watched)
	r.allocations.client = mallocs() - before
	if err == nil {
		return result, nil
	}
	if r.owesReceipt() {
		// C would wait for it without looking at the socket. It ends with the worker, if not before.
		go r.sendReceipt() //nolint:errcheck // the run has failed already
	}
	if errors.Is(err, errCorrupt) || errors.Is(err, ucs.ErrTruncated) {
		return sample{}, fmt.Errorf("%w; %s", err, batchHint)
	}
	return sample{}, cmp.Or(context.Cause(r.ctx), err)
}

func (r *ucxRun) owesReceipt() bool { return !r.client && r.test.Messages() && !r.test.pingPong }

// signal ends a one-sided round for the server, which has opened only the test's kind of operation.
func (r *ucxRun) signal() (err error) {
	switch last := r.size - 1; {
	case !r.test.atomic():
		r.local[last] = roundOver
		err = r.remote.Put(r.ctx, uint64(last), r.local[last:])
	case r.size == 4:
		_, err = r.remote.Atomic32(r.ctx, 0, ucp.OpSwap, roundOver<<24)
	default:
		_, err = r.remote.Atomic64(r.ctx, 0, ucp.OpSwap, roundOver<<56)
	}
	if err != nil {
		return err
	}
	return r.ep.Flush(r.ctx)
}

// host is the server's part in a one-sided round, which takes as long as the client likes.
func (r *ucxRun) host() error {
	barrier := message{Kind: kind(cperf.KindBarrier), step: cperf.Step{Kind: cperf.KindBarrier}}
	if _, err := r.control.receive(barrier.Kind, 0); err != nil {
		return err
	}
	// C ignores the errors of its operations, and would print figures for ones that never left.
	// After its gets, 1.21 sends no signal.
	for start := time.Now(); r.test.op != ucp.OpGet && cpu.Peek(&r.exposed[r.size-1]) != roundOver; time.Sleep(time.Millisecond) {
		if time.Since(start) > hangUpTimeout {
			return fmt.Errorf("the client's last operation did not arrive; see its output, and %s", batchHint)
		}
	}
	if err := r.control.send(barrier); err != nil {
		return err
	}
	return r.barriers(1)
}

// speakUCX gives t the tag, the id and the receipt of ucx_perftest. The receipt is one byte, sent
// as the test's messages are.
func (t *talker) speakUCX() {
	t.out = cperf.Tag
	if t.test.carrier == active {
		t.out = cperf.ActiveID
	}
	if t.in = t.out; t.wildcard {
		t.mask = 0
	}
	short, brief := *t.side, *t
	short.size, short.local, short.exposed = 1, t.local[:1], t.exposed[:1]
	short.ctx, brief.side = t.control.ctx, &short // so that an interrupted side can still send it
	t.sendReceipt, t.awaitReceipt = brief.send, brief.receive
}
