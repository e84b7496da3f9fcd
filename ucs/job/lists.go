package job

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

func (s *source) slurmRanksOnNode() fact {
	if name, list := s.first("SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"); name != "" && s.env["SLURM_NODEID"] != "" {
		node := s.number(0, "SLURM_NODEID").value
		if node == nil {
			return fact{}
		}
		n, err := tasksOnNode(list, *node)
		if err != nil {
			s.badVariable(name, err)
			return fact{}
		}
		return fact{name, &n}
	}
	name, list := s.first("SLURM_GTIDS")
	if name == "" {
		return fact{}
	}
	ranks, err := parseNumbers(list, ",", math.MaxInt32)
	if err != nil {
		s.badVariable(name, err)
		return fact{}
	}
	return fact{name, new(len(ranks))}
}

// tasksOnNode indexes a list such as "2(x3),1", which stands for 2,2,2,1.
func tasksOnNode(list string, node int) (tasks int, _ error) {
	nodes := 0
	for item := range strings.SplitSeq(list, ",") {
		count, times, repeated := strings.Cut(item, "(x")
		if !repeated {
			times = "1)"
		}
		times, closed := strings.CutSuffix(times, ")")
		n, countErr := parseNumber(count, 0, math.MaxInt32)
		repeat, repeatErr := parseNumber(times, 1, math.MaxInt32)
		if !closed || countErr != nil || repeatErr != nil {
			return 0, errors.New("expected a list such as 2(x3),1")
		}
		if nodes <= node && node < nodes+repeat {
			tasks = n
		}
		nodes += repeat
	}
	if tasks == 0 {
		return 0, fmt.Errorf("none of its %d nodes has tasks and the number %d (SLURM_NODEID)", nodes, node)
	}
	return tasks, nil
}

// nodeList counts our entries in a file that has a host name for each slot.
func (s *source) nodeList(name string) fact {
	data, _ := s.file(name, 0, nil)
	n, err := countHost(string(data), s.hostname())
	if err != nil {
		s.bad(name, err)
	}
	if n == 0 {
		return fact{}
	}
	return fact{name, &n}
}

// countHost takes the first entry for a host that has no name.
func countHost(list, host string) (n int, _ error) {
	const longest = 255
	for entry := range strings.FieldsSeq(list) {
		if len(entry) > longest || strings.ContainsFunc(entry, notInHostName) {
			return 0, fmt.Errorf("%.40q is not a host name", entry)
		}
		if host == "" {
			host = entry
		}
		if sameHost(entry, host) {
			n++
		}
	}
	return n, nil
}

func notInHostName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_:", r)
}

// sameHost compares the domains only if both names have one.
func sameHost(a, b string) bool {
	a, domainA, _ := strings.Cut(strings.TrimSuffix(a, "."), ".")
	b, domainB, _ := strings.Cut(strings.TrimSuffix(b, "."), ".")
	return strings.EqualFold(a, b) && (domainA == "" || domainB == "" || strings.EqualFold(domainA, domainB))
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
