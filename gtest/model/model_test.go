package model_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	duration  = flag.Duration("soak", 18*time.Second, "for how long to begin programs")
	firstSeed = flag.Uint64("seed", uint64(rand.Uint32()), "of the first program; the others count up from it")
	replay    = flag.Bool("replay", false, "run only the program of -seed, again and again")
	onlyRoute = flag.String("route", "", "run only the programs with this UCX_TLS")
	devices   = flag.String("devices", "", "run only the RDMA routes, between these two ports in place of ibmock's, such as 'mlx5_0:1 mlx5_1:1'")
	keepGoing = flag.Bool("keep-going", false, "go on after a failure, and report the first of each kind on each route")
	atOnce    = flag.Int("programs", 24, "how many programs run side by side; they mostly sleep")
)

const (
	// windDown is the time for the last programs to end in.
	windDown = 2 * time.Second
	// While a program is older than overdue, no other begins. On a busy machine the
	// others' polling can slow a long message through a small ring until it looks like a hang.
	overdue = hang / 3
)

// runner runs programs side by side until the time is up.
type runner struct {
	*testing.T
	began    time.Time
	seeds    []uint64 // the first of each route that is to run
	programs atomic.Uint64
	overdue  atomic.Int64 // programs
	total    tally
	reported sync.Map // routes and rules that have failed
}

func TestModel(t *testing.T) {
	// A panic on one of the library's goroutines loses the log, so it must name its seed itself.
	t.Setenv("GODEBUG", strings.TrimPrefix(os.Getenv("GODEBUG")+",tracebacklabels=1", ","))
	t.Logf("-seed=%d", *firstSeed)
	if *devices != "" {
		require.Len(t, strings.Fields(*devices), 2, "-devices names two ports that reach each other")
	}
	r := &runner{T: t, began: time.Now()}
	for i := range uint64(len(routes)) {
		if seed := *firstSeed + i; chosen(routeOf(seed)) {
			r.seeds = append(r.seeds, seed)
		}
	}
	require.NotEmpty(t, r.seeds, "-route names none of %v", routes)

	var running sync.WaitGroup
	for range *atOnce {
		running.Go(func() {
			for !r.over() {
				if reserved.Load() > maxReserved || r.overdue.Load() > 0 {
					time.Sleep(100 * time.Millisecond)
					continue
				}
				r.runProgram()
			}
		})
	}
	running.Wait()
	t.Logf("%d programs: %s", r.programs.Load(), &r.total)
	switch {
	case t.Failed() || *replay || *onlyRoute != "":
	case *devices != "":
		require.Empty(t, r.total.missingOnDevices(), "these never happened, so the test proves too little")
	default:
		require.Empty(t, r.total.missing(), "these never happened, so the test proves too little")
	}
}

func chosen(r route) bool {
	return (*onlyRoute == "" || *onlyRoute == r.tls) && (*devices == "" || r.rdma)
}

func (r *runner) runProgram() {
	id, seed := r.programs.Add(1)-1, *firstSeed
	if n := uint64(len(r.seeds)); !*replay {
		seed = r.seeds[id%n] + id/n*uint64(len(routes))
	}
	p := newProgram(id, seed, &r.total)
	late := time.AfterFunc(overdue, func() { r.overdue.Add(1) })
	f := p.run(r.over, r.began.Add(*duration+windDown))
	if !late.Stop() {
		p.count("overdue")
		r.overdue.Add(-1)
	}
	if f == nil {
		return
	}
	var kind string
	if *keepGoing {
		kind = fmt.Sprint(p.tls, f.rule)
	}
	if _, known := r.reported.LoadOrStore(kind, true); !known {
		r.Errorf("after %.1f s, %s", time.Since(r.began).Seconds(), p.report(f))
	}
}

func (r *runner) over() bool {
	return r.Failed() && !*keepGoing || time.Since(r.began) > *duration
}
