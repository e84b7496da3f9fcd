package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// A rival that was this many times slower than one other in each of the first
	// trialPairs pairs runs no more.
	outclassed = 1.25
	trialPairs = 3

	// maxRepeats bounds the pairs that a row starts again because the cores moved.
	maxRepeats = 6
)

// reading is the outcome of one run.
type reading struct {
	usec float64 // an operation; half a round trip in a latency test
	// Only ucxgo reports the rest.
	iterations                 uint64
	clientAllocs, serverAllocs uint64
}

// player is a program that can run a row.
type player struct {
	name string
	run  func(iterations uint64) (reading, error)

	iterations uint64    // of the next run
	readings   []reading // one for each pair
}

func (p *player) times() (usec []float64) {
	for _, r := range p.readings {
		usec = append(usec, r.usec)
	}
	return usec
}

// over returns p's time divided by other's, pair by pair.
func (p *player) over(other *player) []float64 {
	ratios := p.times()
	for i := range ratios {
		ratios[i] /= other.readings[i].usec
	}
	return ratios
}

// match measures a row. Every rival runs in every pair, next to ours, until it
// is outclassed; the one that leaves us the lowest ratio is reported.
type match struct {
	row      row
	ours     *player
	rivals   []*player
	pairs    int
	duration time.Duration
	probe    func() (distance, error) // nil where distance does not matter
}

// result is a measured row.
type result struct {
	row                 row
	rival               string
	theirs, ours, ratio spread
	pairs               int
	distances           map[distance]int // pairs at each
	// Heap allocations an iteration, over all of our runs.
	clientAllocs, serverAllocs float64
}

func (m *match) play() (result, error) {
	for _, p := range m.order(0) {
		if err := m.calibrate(p); err != nil {
			return result{}, err
		}
	}
	distances, repeats := map[distance]int{}, 0
	for pair := 0; pair < m.pairs; {
		mayRepeat := repeats < maxRepeats
		at, err := m.pair(m.order(pair), mayRepeat)
		if err != nil {
			return result{}, err
		}
		if at == moved && mayRepeat {
			repeats++
			continue
		}
		distances[at]++
		if pair++; pair == trialPairs {
			m.dropOutclassed()
		}
	}
	return m.result(distances), nil
}

// order puts ours amid the rivals, and turns round for every other pair.
func (m *match) order(pair int) []*player {
	players := slices.Insert(slices.Clone(m.rivals), 1, m.ours)
	if pair%2 == 1 {
		slices.Reverse(players)
	}
	return players
}

// calibrate finds how many iterations fill a run, from a tiny one and a short one.
func (m *match) calibrate(p *player) error {
	if m.row.selfTimed() {
		return nil
	}
	p.iterations = uint64(min(max(4*mib/m.row.size, 4), 1000))
	if m.row.transport == "rc_verbs" {
		return nil // in the lab that fills a run already, and each start takes seconds
	}
	if _, err := m.run(p, m.duration/8); err != nil {
		return err
	}
	_, err := m.run(p, m.duration)
	return err
}

// run runs p once, and sizes its next run to last for next.
func (m *match) run(p *player, next time.Duration) (reading, error) {
	r, err := p.run(p.iterations)
	if err != nil {
		return r, fmt.Errorf("%s: %w", p.name, err)
	}
	each := r.usec
	if strings.HasSuffix(m.row.test, "_lat") {
		each *= 2
	}
	p.iterations = max(uint64(float64(next.Microseconds())/each), 16)
	return r, nil
}

// pair runs each player once, with a probe before and after every run. If the
// cores moved and mayRepeat is set, it stops there and records nothing.
func (m *match) pair(players []*player, mayRepeat bool) (distance, error) {
	probe := m.probe
	if probe == nil {
		probe = func() (distance, error) { return unprobed, nil }
	}
	at, err := probe()
	if err != nil {
		return at, err
	}
	readings := make([]reading, len(players))
	for i, p := range players {
		if readings[i], err = m.run(p, m.duration); err != nil {
			return at, err
		}
		now, err := probe()
		if err != nil {
			return at, err
		}
		if now != at {
			if at = moved; mayRepeat {
				return at, nil
			}
		}
	}
	for i, p := range players {
		p.readings = append(p.readings, readings[i])
	}
	return at, nil
}

func (m *match) dropOutclassed() {
	all := slices.Clone(m.rivals)
	m.rivals = slices.DeleteFunc(m.rivals, func(p *player) bool {
		return slices.ContainsFunc(all, func(other *player) bool { return slices.Min(p.over(other)) >= outclassed })
	})
}

func (m *match) result(distances map[distance]int) result {
	ratio := func(p *player) spread { return spreadOf(p.over(m.ours)) }
	best := slices.MinFunc(m.rivals, func(a, b *player) int { return cmp.Compare(ratio(a).median, ratio(b).median) })
	var iterations, client, server float64
	for _, r := range m.ours.readings {
		iterations += float64(r.iterations)
		client += float64(r.clientAllocs)
		server += float64(r.serverAllocs)
	}
	return result{
		row: m.row, rival: best.name, pairs: m.pairs, distances: distances,
		theirs: spreadOf(best.times()), ours: spreadOf(m.ours.times()), ratio: ratio(best),
		clientAllocs: client / iterations, serverAllocs: server / iterations,
	}
}
