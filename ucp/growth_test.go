package ucp_test

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// pairOn opens two nodes that have only tls. Those of RDMA are on a mock fabric.
func pairOn(tb testing.TB, tls string, faults ibmock.Faults, env ...string) (a, b *gtest.Node) {
	tb.Helper()
	o := options(true, append(env, "UCX_TLS="+tls)...)
	if !strings.HasPrefix(tls, "rc") && !strings.HasPrefix(tls, "ud") {
		return gtest.NewNode(tb, o), gtest.NewNode(tb, o)
	}
	fabric := gtest.NewFabric(tb, ibmock.RoCEHost())
	fabric.SetFaults(faults)
	return fabric.NewNode(o), fabric.NewNode(o)
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

type closer interface{ Close() error }

// grow reports what each of n things costs: the least CPU time of any round, and
// the Go memory of the first, when no pool has been filled yet.
func grow(b *testing.B, n int, open func(i int) (closer, error)) {
	b.Helper()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	all, opening, closing, memory := make([]closer, n), math.Inf(1), math.Inf(1), math.NaN()
	timed := func(each func(i int) error) float64 {
		start := cpuTime(b)
		for i := range n {
			if err := each(i); err != nil {
				b.Fatal(err)
			}
		}
		time.Sleep(50 * time.Millisecond) // the peer's share may lag
		return float64(cpuTime(b)-start) / float64(n) / 1e3
	}
	for b.Loop() {
		before := liveBytes()
		opening = min(opening, timed(func(i int) (err error) { all[i], err = open(i); return err }))
		if math.IsNaN(memory) {
			memory = (liveBytes() - before) / float64(n)
		}
		closing = min(closing, timed(func(i int) error { return all[i].Close() }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(opening, "open-µs")
	b.ReportMetric(closing, "close-µs")
	b.ReportMetric(memory, "B/each")
}

func BenchmarkGrowth(b *testing.B) {
	for _, tls := range []string{"posix", "tcp", "rc_v"} {
		for _, n := range []int{100, 1000} {
			b.Run(fmt.Sprintf("endpoints/%s/%d", tls, n), func(b *testing.B) {
				from, to := pairOn(b, tls, ibmock.Faults{})
				address := to.Worker.Address()
				grow(b, n, func(int) (closer, error) { return from.Worker.Connect(b.Context(), address) })
			})
		}
		for _, idle := range []int{0, 1000} {
			b.Run(fmt.Sprintf("idle/%s/%d", tls, idle), func(b *testing.B) { roundTrips(b, tls, idle) })
		}
	}
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint("regions/Register/", n), func(b *testing.B) {
			c, buf := newNode(b, false, "UCX_TLS=sm").Context, make([]byte, 64*n)
			grow(b, n, func(i int) (closer, error) { return c.Register(buf[64*i:][:64], readWrite) })
		})
		b.Run(fmt.Sprint("regions/Alloc/", n), func(b *testing.B) {
			c := newNode(b, false, "UCX_TLS=sm").Context
			grow(b, n, func(int) (closer, error) { return c.Alloc(4096, readWrite) })
		})
		b.Run(fmt.Sprint("regions/Import/", n), func(b *testing.B) {
			from, to := pairOn(b, "posix", ibmock.Faults{})
			ep, keys := from.Connect(to), make([][]byte, n)
			for i := range keys {
				keys[i] = to.Alloc(4096, readWrite).Export()
			}
			grow(b, n, func(i int) (closer, error) { return ep.Import(b.Context(), keys[i]) })
		})
	}
}

// roundTrips reports the best mean of 50, with one goroutine playing both sides.
func roundTrips(b *testing.B, tls string, idle int) {
	b.Helper()
	const batch, batches = 50, 40
	x, y := pairOn(b, tls, ibmock.Faults{})
	for range idle {
		x.Connect(y)
	}
	ctx, there, back, buf := b.Context(), x.Connect(y), y.Connect(x), make([]byte, 8)
	pass := func(ep *ucp.Endpoint, to *gtest.Node) {
		err := ep.SendTag(ctx, 1, buf)
		if err == nil {
			_, err = to.Worker.RecvTag(ctx, 1, ucp.ExactMask, buf)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	best := time.Hour
	for b.Loop() {
		for range batches {
			start := time.Now()
			for range batch {
				pass(there, y)
				pass(back, x)
			}
			best = min(best, time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(best)/batch/1e3, "round-trip-µs")
}
