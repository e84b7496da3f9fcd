package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// script makes players with set times, and logs the order of their runs.
type script struct{ log strings.Builder }

// player takes 1 µs in its two runs of calibration, then each of times, then the last for good.
func (s *script) player(name string, times ...float64) *player {
	times = append([]float64{1, 1}, times...)
	runs := 0
	return &player{name: name, run: func(n uint64) (reading, error) {
		if runs++; runs > 2 {
			s.log.WriteString(name)
		}
		return reading{usec: times[min(runs, len(times))-1], iterations: n, serverAllocs: 2 * n}, nil
	}}
}

func play(t *testing.T, pairs int, probe func() (distance, error), ours *player, rivals ...*player) result {
	t.Helper()
	m := match{row: row{test: "tag_lat", size: 8}, ours: ours, rivals: rivals, pairs: pairs, duration: time.Second, probe: probe}
	r, err := m.play()
	require.NoError(t, err)
	return r
}

func TestRatiosAreTakenWithinPairs(t *testing.T) {
	var s script
	ours := s.player("o", 1, 10, 4)
	r := play(t, 3, nil, ours, s.player("a", 2, 20, 4))
	assert.Equal(t, "ao"+"oa"+"ao", s.log.String())
	assert.Equal(t, spread{1.5, 2, 2}, r.ratio, "the ratio of the medians is 1")
	assert.Equal(t, []float64{0, 2}, []float64{r.clientAllocs, r.serverAllocs})
	assert.Equal(t, uint64(125_000), ours.iterations, "a second of round trips")
}

func TestTheBestRivalIsReported(t *testing.T) {
	var s script
	r := play(t, 7, nil, s.player("o", 1), s.player("a", 2, 2, 2, 3), s.player("b", 4, 4, 2.4, 2.5))
	assert.Equal(t, "b", r.rival, "it lost the first pairs, but not all by much")
	assert.Equal(t, "aob"+"boa"+"aob"+"boa"+"aob"+"boa"+"aob", s.log.String())
}

func TestAnOutclassedRivalStops(t *testing.T) {
	var s script
	r := play(t, 5, nil, s.player("o", 1), s.player("a", 3), s.player("b", 2))
	assert.Equal(t, "b", r.rival)
	assert.Equal(t, "aob"+"boa"+"aob"+"ob"+"bo", s.log.String())
}

func probes(at ...distance) func() (distance, error) {
	i := -1
	return func() (distance, error) { i++; return at[i%len(at)], nil }
}

func TestAPairIsRepeatedIfTheCoresMove(t *testing.T) {
	var s script
	r := play(t, 2, probes(near, near, far, far, far, far, near, near, near), s.player("o", 1), s.player("a", 50, 2))
	assert.Equal(t, "ao"+"ao"+"oa", s.log.String())
	assert.Equal(t, spread{2, 2, 2}, r.ratio)
	assert.Equal(t, "1 near, 1 far", pairsText(&r))
}

func TestRepeatsAreBounded(t *testing.T) {
	var s script
	r := play(t, 2, probes(near, far), s.player("o", 1), s.player("a", 2))
	assert.Equal(t, strings.Repeat("a", maxRepeats)+"ao"+"oa", s.log.String())
	assert.Equal(t, "2 moved", pairsText(&r))
}

func TestAFailedRunFailsTheRow(t *testing.T) {
	var s script
	broken := &player{name: "1.22", run: func(uint64) (reading, error) { return reading{}, errors.New("crashed") }}
	m := match{row: row{size: 8}, ours: s.player("o"), rivals: []*player{broken}, pairs: 1, duration: time.Second}
	_, err := m.play()
	assert.EqualError(t, err, "1.22: crashed")
}
