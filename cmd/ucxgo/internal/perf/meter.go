package perf

import (
	"context"
	"slices"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
)

const (
	// history is the number of latest iterations that the median is taken from,
	// as in ucx_perftest.
	history    = 2048
	medianRank = 50

	reportInterval = time.Second
	checkInterval  = 50 * time.Millisecond
)

// span is a number of iterations and the time that they took.
type span struct {
	iterations uint64
	elapsed    time.Duration
}

// sample is a reading of a meter.
type sample struct {
	median          float64 // seconds an iteration
	recent, overall span    // since the previous sample, and since the start
}

// meter times each iteration of a round.
type meter struct {
	count     uint64
	last      uint64 // ticks
	nextCheck uint64 // ticks
	durations [history]uint64

	ctx      context.Context
	rate     float64 // ticks a second
	rank     float64 // the percentile that stands in for the median
	total    uint64
	progress func(sample) // may be nil
	started  time.Time
	reported span
	team     *team  // of a goroutine's meter; nil for the side's own
	told     uint64 // the part of count that team has
}

func newMeter(ctx context.Context) *meter {
	return &meter{ctx: ctx, rate: cpu.TicksPerSecond(), rank: medianRank}
}

func (m *meter) start(total uint64, progress func(sample)) {
	m.count, m.told, m.total, m.progress, m.reported = 0, 0, total, progress, span{}
	m.started = time.Now()
	m.last = cpu.Ticks()
	m.scheduleCheck()
}

func (m *meter) scheduleCheck() { m.nextCheck = m.last + uint64(m.rate*checkInterval.Seconds()) }

// tick ends an iteration. It fails soon after the run was cancelled, which
// operations on mapped memory would not notice.
func (m *meter) tick() error {
	if m.record(cpu.Ticks()) {
		return m.check()
	}
	return nil
}

// record reports whether check is due. The shortest iterations call the two
// themselves, as tick is too large to be inlined.
func (m *meter) record(now uint64) bool {
	m.durations[m.count%history] = now - m.last
	m.count++
	m.last = now
	return now >= m.nextCheck
}

func (m *meter) check() error {
	if m.team != nil {
		m.team.hear(m)
	} else if m.due() {
		m.progress(m.sample(m.median))
	}
	m.scheduleCheck()
	return m.ctx.Err()
}

// due reports whether it is time to show progress. The last iteration is left to
// the final sample, which must not be empty.
func (m *meter) due() bool {
	return m.progress != nil && m.count < m.total && time.Since(m.started)-m.reported.elapsed >= reportInterval
}

// sample reads the clock before it calls median, which is slow.
func (m *meter) sample(median func() float64) sample {
	now, before := span{m.count, time.Since(m.started)}, m.reported
	m.reported = now
	return sample{median(), span{now.iterations - before.iterations, now.elapsed - before.elapsed}, now}
}

func (m *meter) median() float64 {
	sorted, n := m.durations, min(m.count, history)
	if n == 0 {
		return 0
	}
	slices.Sort(sorted[:n])
	return float64(sorted[min(uint64(float64(n)*m.rank/100), n-1)]) / m.rate
}
