package perf

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
)

const maxThreads = 1024

// shareable reports whether several goroutines can play t on one endpoint.
func (t *Test) shareable() bool { return t.Messages() && !t.pingPong && t.carrier != streamed }

func (p *Params) checkThreads(t *Test) error {
	switch {
	case p.Threads <= 1:
		return nil
	case p.Threads > maxThreads:
		return fmt.Errorf("-T must be at most %d", maxThreads)
	case !t.shareable():
		var names []string
		for _, other := range Tests() {
			if other.shareable() {
				names = append(names, other.Name)
			}
		}
		return fmt.Errorf("-T does not go with %s, only with %s", t.Name, strings.Join(names, ", "))
	case p.Verify:
		return errors.New("-T does not go with --verify: the goroutines share a tag, so their messages have no one order")
	case p.Threads*uint64(p.window(t)) > maxWindow:
		return fmt.Errorf("-T times the window must be at most %d; lower -T or -O", maxWindow)
	}
	if err := checkFits(p.Size * p.Threads); err != nil {
		return fmt.Errorf("each of the %d goroutines of -T has its own buffers, and together %w", p.Threads, err)
	}
	return nil
}

// team is the goroutines of one side. Each plays the whole test with buffers and
// a meter of its own, on the side's worker, endpoint and tag.
type team struct {
	members []side
	ctx     context.Context
	fail    context.CancelCauseFunc

	mu    sync.Mutex
	whole *meter // the side's, which counts for all
}

func newTeam(s *side) *team {
	t := &team{members: make([]side, s.threads), whole: s.meter}
	t.ctx, t.fail = context.WithCancelCause(s.ctx)
	for i := range t.members {
		m, meter := &t.members[i], *s.meter
		*m, meter.team = *s, t
		m.ctx, m.meter = t.ctx, &meter //nolint:fatcontext // one context, shared
		m.local, m.exposed = s.local[i*s.size:][:s.size], s.exposed[i*s.size:][:s.size]
		m.round = s.test.prepare(m)
	}
	return t
}

// round has every goroutine run n iterations. The first to fail stops the rest.
func (t *team) round(n uint64) error {
	t.whole.total = n * uint64(len(t.members))
	var wg sync.WaitGroup
	for i := range t.members {
		m := &t.members[i]
		wg.Go(func() {
			m.meter.start(n, nil)
			if err := m.round(n); err != nil {
				t.fail(err)
			}
			t.hear(m.meter)
		})
	}
	wg.Wait()
	return context.Cause(t.ctx)
}

// hear adds a goroutine's latest iterations to the whole. Only that goroutine may
// read its meter, so a line of progress has its median alone.
func (t *team) hear(m *meter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.whole.count += m.count - m.told
	m.told = m.count
	if t.whole.due() {
		t.whole.progress(t.whole.sample(m.median))
	}
}

// median is the mean of the goroutines' own, once the round is over.
func (t *team) median() (mean float64) {
	for i := range t.members {
		mean += t.members[i].meter.median() / float64(len(t.members))
	}
	return mean
}
