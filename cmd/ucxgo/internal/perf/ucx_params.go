package perf

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
)

func (p *Params) checkUCX() error {
	switch {
	case p.UCX && p.Verify:
		return errors.New("--verify does not go with --ucx: ucx_perftest neither writes nor checks a pattern")
	case p.UCX && p.Threads > 1:
		return errors.New("-T does not go with --ucx: ucx_perftest gives each thread a worker, where our goroutines share one")
	}
	return nil
}

// block returns what asks a ucx_perftest server for the run.
func (p *Params) block(t *Test) *cperf.Block {
	b := &cperf.Block{
		Test: p.Test, Size: p.Size, Header: p.Header, Window: uint32(p.window(t)),
		Warmup: p.Warmup, Iterations: p.Iterations, Flags: p.UCXFlags | cperf.Verbose, Wait: cperf.WaitUnset,
	}
	if p.Wildcard {
		b.Flags |= cperf.Wildcard
	}
	if p.Unexpected {
		b.Flags |= cperf.Unexpected
	}
	if p.Spin == "never" && t.Messages() { // RDMA into its buffer would not wake C
		b.Wait = cperf.WaitSleep
	}
	return b
}

// paramsOf returns the run that a ucx_perftest client asks for, or refuses it by the client's flag.
func paramsOf(b *cperf.Block) (Params, error) {
	p := Params{
		Test: b.Test, Size: b.Size, Header: b.Header, Window: uint64(b.Window),
		Warmup: b.Warmup, Iterations: min(cmp.Or(b.Iterations, math.MaxInt64), math.MaxInt64),
		Memory: MemoryAlloc, Spin: map[cperf.Wait]string{cperf.WaitPoll: "always", cperf.WaitSleep: "never"}[b.Wait],
		Wildcard: b.Flags&cperf.Wildcard != 0, Unexpected: b.Flags&cperf.Unexpected != 0,
		UCX: true, UCXFlags: b.Flags,
	}
	t, err := p.test()
	switch {
	case err != nil:
		err = fmt.Errorf("the client's flags: %w", err)
	case b.Vectors && t.carrier != tagged && t.carrier != taggedSync:
		err = errors.New("the client has -D iov: --ucx takes that only in the tests of tags")
	case b.Flags&cperf.OneSided != 0 && (t.Messages() || t.pingPong):
		err = fmt.Errorf("the client has -o: in %s it would wait for us without progressing its worker", t.Name)
	}
	return p, err
}
