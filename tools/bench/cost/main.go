package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	sampleOps   = 256
	warmSamples = 32
	minSamples  = 31 // so that the median survives a stall
	regionSize  = 1 << 20
	maxBurst    = 32 // more could fill a queue, and a Post would then wait for an adapter that nobody steps
)

func main() {
	var test string
	var size, burst, milliseconds int
	_, err := fmt.Sscanln(strings.Join(os.Args[1:], " "), &test, &size, &burst, &milliseconds)
	if err != nil || tests[test] == nil || size < 1 || size > regionSize || burst < 1 || maxBurst%burst != 0 {
		check(fmt.Errorf("usage: cost %s SIZE BURST MILLISECONDS; BURST divides %d", slices.Sorted(maps.Keys(tests)), maxBurst))
	}
	p := connect(size, burst)
	if strings.HasPrefix(test, "blocking_") {
		p.watch.keepBusy()
	} else {
		p.watch.takeOver()
	}
	p.measure(tests[test], time.Duration(milliseconds)*time.Millisecond)
	p.watch.release()
	check(p.ep.Flush(p.ctx))
	if !strings.HasSuffix(test, "add") && !bytes.Equal(p.local, p.target) {
		check(errors.New("the bytes did not arrive"))
	}
}

func connect(size, burst int) *pair {
	p := &pair{
		ctx: context.Background(), watch: newStopwatch(must(findAdapter())), burst: burst,
		requests: make([]ucp.Request, burst), olds: make([]ucp.Future[uint64], burst), receives: make([]ucp.Future[ucp.TagInfo], burst),
	}
	near, far := must(ucp.NewContext(ucp.Options{})), must(ucp.NewContext(ucp.Options{}))
	p.sender, p.receiver = must(near.NewWorker(ucp.WorkerOptions{})), must(far.NewWorker(ucp.WorkerOptions{}))
	p.ep = must(p.sender.Connect(p.ctx, p.receiver.Address()))
	region := must(far.Alloc(regionSize, ucp.RemoteRead|ucp.RemoteWrite))
	p.local, p.target = must(near.Alloc(regionSize, 0)).Bytes()[:size], region.Bytes()[:size]
	copy(p.local, bytes.Repeat([]byte{1}, size))
	if !strings.HasPrefix(os.Getenv("UCX_TLS"), "ud") {
		p.remote = must(p.ep.Import(p.ctx, region.Export()))
		p.blocks = slices.Repeat([]ucp.Block{{Remote: p.remote, Data: p.local}}, burst)
	}
	check(p.ep.Flush(p.ctx))
	return p
}

func (p *pair) measure(test func(*pair), length time.Duration) {
	sample := func() float64 {
		p.watch.start()
		for range sampleOps / p.burst {
			test(p)
		}
		return p.watch.stop() / sampleOps
	}
	for range warmSamples {
		sample()
	}
	samples := make([]float64, 0, 1<<18)
	var before, after runtime.MemStats
	entries := p.watch.entries()
	runtime.ReadMemStats(&before)
	for began := time.Now(); len(samples) < minSamples || time.Since(began) < length && len(samples) < cap(samples); {
		samples = append(samples, sample())
	}
	runtime.ReadMemStats(&after)
	if p.watch.entries() == entries {
		check(errors.New("the operations did not go through the adapter"))
	}
	slices.Sort(samples)
	fmt.Println(samples[len(samples)/2]/1000, len(samples)*sampleOps, after.Mallocs-before.Mallocs)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		fail(err)
	}
}

// fail is apart so that check is inlined, as a caller's own test of an error would be.
//
//go:noinline
func fail(err error) {
	fmt.Fprintln(os.Stderr, "cost:", err)
	os.Exit(1)
}
