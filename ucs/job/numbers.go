package job

import (
	"fmt"
	"strconv"
	"strings"
)

func parseNumber(text string, least, most int) (int, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || int(n) < least || int(n) > most {
		return 0, fmt.Errorf("expected a decimal number from %d to %d", least, most)
	}
	return int(n), nil
}

func parseNumbers(text, separator string, most int) (numbers []int, _ error) {
	for item := range strings.SplitSeq(text, separator) {
		n, err := parseNumber(item, 0, most)
		if err != nil {
			return nil, fmt.Errorf("%w, or several with %q between them", err, separator)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

// parseRanges reads the kernel's form of a set of CPUs or NUMA nodes, such as
// "0-3,8", which ascends.
func parseRanges(list string) (set []int, _ error) {
	const highest = 1<<16 - 1
	if list == "" {
		return nil, nil
	}
	next := 0
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := parseNumber(from, next, highest)
		last, lastErr := parseNumber(to, first, highest)
		if firstErr != nil || lastErr != nil {
			return nil, fmt.Errorf("%.40q is not a list such as 0-3,8", list)
		}
		for next = first; next <= last; next++ {
			set = append(set, next)
		}
	}
	return set, nil
}
