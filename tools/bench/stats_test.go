package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpread(t *testing.T) {
	values := []float64{7, 1, 100, 3, 2, 5, 4}
	assert.Equal(t, spread{2.5, 4, 6}, spreadOf(values))
	assert.Equal(t, []float64{7, 1, 100, 3, 2, 5, 4}, values, "the order pairs them with others")
	assert.Equal(t, spread{1.25, 1.5, 1.75}, spreadOf([]float64{2, 1}))
	assert.Equal(t, spread{3, 3, 3}, spreadOf([]float64{3}))
}

func TestRatiosAreNeverRoundedUp(t *testing.T) {
	for ratio, want := range map[float64]string{1.199: "1.19", 1.2: "1.20", 1.15: "1.15", 0.6999: "0.69", 20: "20.00", 1e-9: "0.00"} {
		assert.Equal(t, want, ratioText(ratio))
	}
}

func TestTimes(t *testing.T) {
	for usec, want := range map[float64]string{0.018249: "0.0182", 0.115: "0.115", 7.3: "7.30", 47.04: "47.0", 1510.2: "1510"} {
		assert.Equal(t, want, timeText(usec))
	}
}

func TestVerdict(t *testing.T) {
	assert.Equal(t, "**short**", verdict(1.199, 1.2, 7))
	assert.Equal(t, "holds", verdict(1.2, 1.2, 7))
	assert.Equal(t, "too few pairs", verdict(9, 1.2, 6))
}
