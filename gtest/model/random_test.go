package model_test

import (
	"math"
	"time"
)

func (p *program) oneIn(n int) bool { return p.random.IntN(n) == 0 }

// upTo gives each order of magnitude from a microsecond on the same chance.
func (p *program) upTo(limit time.Duration) time.Duration {
	return time.Duration(1e3 * math.Pow(float64(limit)/1e3, p.random.Float64()))
}

// weighted returns an index of weights.
func (p *program) weighted(weights []int) int {
	sum := 0
	for _, w := range weights {
		sum += w
	}
	i := 0
	for n := p.random.IntN(sum); n >= weights[i]; i++ {
		n -= weights[i]
	}
	return i
}

func oneOf[T any](p *program, items ...T) T { return items[p.random.IntN(len(items))] }

// pick returns a random one of the items that fit, or nil.
func pick[T any](p *program, items []*T, fits func(*T) bool) *T {
	at := p.random.Float64() // drawn in any case, so that later choices stay the same
	fitting := filter(items, fits)
	if len(fitting) == 0 {
		return nil
	}
	return fitting[int(at*float64(len(fitting)))]
}

func filter[T any](items []*T, fits func(*T) bool) (fitting []*T) {
	for _, item := range items {
		if fits(item) {
			fitting = append(fitting, item)
		}
	}
	return fitting
}
