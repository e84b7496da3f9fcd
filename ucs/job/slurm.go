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
