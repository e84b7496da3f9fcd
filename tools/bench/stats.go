package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// enoughPairs is how many pairs it takes for a row to hold.
const enoughPairs = 7

// spread is a median between its quartiles.
type spread struct{ low, median, high float64 }

// spreadOf interpolates between neighbours. There must be a value.
func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	at := func(share float64) float64 {
		whole, rest := math.Modf(share * float64(len(sorted)-1))
		below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
		return below + rest*(above-below)
	}
	return spread{at(0.25), at(0.5), at(0.75)}
}

func (s spread) format(text func(float64) string) string {
	return fmt.Sprintf("%s (%s-%s)", text(s.median), text(s.low), text(s.high))
}

// timeText gives at least three significant digits, and no exponent.
func timeText(usec float64) string {
	return strconv.FormatFloat(usec, 'f', max(0, 2-int(math.Floor(math.Log10(usec)))), 64)
}

// ratioText cuts off after two decimals, so that a ratio is never rounded up to
// its target.
func ratioText(ratio float64) string {
	whole, decimals, _ := strings.Cut(strconv.FormatFloat(ratio, 'f', -1, 64), ".")
	return whole + "." + (decimals + "00")[:2]
}

const holds = "holds"

func verdict(ratio, target float64, pairs int) string {
	switch {
	case ratio < target:
		return "**short**"
	case pairs < enoughPairs:
		return "too few pairs"
	}
	return holds
}
