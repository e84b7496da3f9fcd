package ucp_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func BenchmarkRMA(b *testing.B) {
	for _, size := range []int{8, 4 << 10, 1 << 20} {
		buf := make([]byte, size)
		for i := range buf {
			buf[i] = 1 // untouched pages would all be one
		}
		run := func(name string, op func() error) {
			b.Run(fmt.Sprintf("%d/%s", size, name), func(b *testing.B) {
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					if err := op(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		plain := newNode(b, false).Alloc(size, 0).Bytes()
		run("plain copy", func() error { copy(plain, buf); return nil })
		for _, c := range hostRoutes {
			ctx, remote := b.Context(), importRegion(open(b, c.route, c.tls, true), size)
			run(c.name+"/put", func() error { return remote.Put(ctx, 0, buf) })
			run(c.name+"/get", func() error { return remote.Get(ctx, 0, buf) })
		}
	}
}

func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var now unix.Timespec
	require.NoError(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// BenchmarkIdle reports the CPU time of two connected workers that do nothing.
func BenchmarkIdle(b *testing.B) {
	importRegion(open(b, hostRoutes[0].route, "all", false), 8)
	time.Sleep(100 * time.Millisecond)
	before := cpuTime(b)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*(cpuTime(b)-before).Seconds()/b.Elapsed().Seconds(), "%core")
}
