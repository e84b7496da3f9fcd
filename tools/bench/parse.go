package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	pathNote       = regexp.MustCompile(`transport (\S+), protocol .*`)
	allocationNote = regexp.MustCompile(`heap allocations while timed: (\d+ in the client, \d+) in the server`)
)

// parseTime reads a line that opens with microseconds, such as ucx-peer's.
func parseTime(stdout string) (r reading, err error) {
	if _, err := fmt.Sscan(stdout, &r.usec); err != nil || !isTime(r.usec) {
		return r, fmt.Errorf("no time in %q", stdout)
	}
	return r, nil
}

// parseSizes reads a list of bytes, and sorts it.
func parseSizes(text string) (sizes []int, err error) {
	for word := range strings.SplitSeq(text, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("%q is not a number of bytes", word)
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

func isTime(usec float64) bool { return usec > 0 && !math.IsInf(usec, 0) }

// parseOurs reads what perftest -f -v printed, and checks that it took the row's path.
func parseOurs(want row, stdout, stderr string) (r reading, err error) {
	if err := checkPath(want, stderr); err != nil {
		return r, err
	}
	_, final, _ := strings.Cut(stdout, "\n")
	var rate, unused float64
	_, err = fmt.Sscanf(final, "%d,%f,%f,%f,%f,%f,%f,%f", &r.iterations, &unused, &unused, &r.usec, &unused, &unused, &unused, &rate)
	if rate > 1e5 { // as in ucx-peer: the time has only three decimals
		r.usec = 1e6 / rate
	}
	if err != nil || !isTime(r.usec) {
		return r, fmt.Errorf("no result in %q", stdout)
	}
	counts := allocationNote.FindStringSubmatch(stderr)
	if counts == nil {
		return r, fmt.Errorf("no count of allocations in %q; build ucxgo again", stderr)
	}
	_, err = fmt.Sscanf(counts[1], "%d in the client, %d", &r.clientAllocs, &r.serverAllocs)
	return r, err
}

func checkPath(want row, stderr string) error {
	path := pathNote.FindStringSubmatch(stderr)
	if path == nil {
		return fmt.Errorf("no transport is named in %q", stderr)
	}
	right := strings.Contains(stderr, "emulated") == want.emulated()
	for lane := range strings.SplitSeq(path[1], "+") {
		transport, _, _ := strings.Cut(lane, "/")
		right = right && (transport == want.transport || transport == "cma" && want.transport == "shm")
	}
	if !right {
		return fmt.Errorf("the run did not take the row's path, but %s", path[0])
	}
	return nil
}
