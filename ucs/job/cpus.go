package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// CPUs is where a process may run. An unknown fact is nil or 0.
type CPUs struct {
	// Allowed is the process's affinity.
	Allowed []int
	// Shared counts the CPUs that the ranks on this node have between them. It is
	// the launcher's affinity, since that may have bound each rank to a part.
	Shared int
	// Quota is the tightest limit of the process's cgroups, in CPUs.
	Quota float64
	// Reserved counts the cores that Cray's kernel keeps for the system.
	Reserved *int
	// Distance maps each NUMA node to its distance from the nearest allowed CPU.
	Distance map[int]int
}

// Usable returns how many ranks on this node can run at once, or 0 if unknown.
func (c CPUs) Usable() int {
	if quota := max(int(c.Quota), 1); c.Quota > 0 && (c.Shared == 0 || quota < c.Shared) {
		return quota
	}
	return c.Shared
}

// cpus takes a kernel file that cannot be read as absent: sandboxes hide many.
func (s *source) cpus() CPUs {
	c := CPUs{Quota: s.quota()}
	self, _ := s.kernel.Fields("/proc/self/status")
	c.Allowed = s.ranges("/proc/self/status", self["Cpus_allowed_list"])
	c.Shared, c.Distance = s.shared(self, c.Allowed), s.distances(c.Allowed)
	text, _ := s.kernel.String(jobFile)
	var err error
	if c.Reserved, err = parseCorespec(text); err != nil {
		s.bad(jobFile, err)
	}
	return c
}

func (s *source) ranges(file, list string) []int {
	set, err := parseRanges(list)
	if err != nil {
		s.bad(file, err)
	}
	return set
}

func (s *source) rangesIn(file string) []int {
	list, _ := s.kernel.String(file)
	return s.ranges(file, list)
}

// shared finds the launcher as the parent of our process group's leader: a rank
// gets a group of its own, and a wrapper script in it is bound as we are.
func (s *source) shared(self map[string]string, allowed []int) int {
	group, _, _ := strings.Cut(self["NSpgid"], "\t")
	leader, _ := s.kernel.Fields("/proc/" + group + "/status")
	file := "/proc/" + cmp.Or(leader["PPid"], self["PPid"]) + "/status"
	launcher, _ := s.kernel.Fields(file)
	pool := s.ranges(file, launcher["Cpus_allowed_list"])
	outside := func(cpu int) bool { _, found := slices.BinarySearch(pool, cpu); return !found }
	if slices.ContainsFunc(allowed, outside) { // it is hidden, or hands out more than it has
		pool = s.rangesIn("/sys/devices/system/cpu/online")
	}
	return max(len(pool), len(allowed))
}

func (s *source) distances(allowed []int) (nearest map[int]int) {
	const root = "/sys/devices/system/node"
	nodes := s.rangesIn(root + "/online")
	ours := func(cpu int) bool { _, found := slices.BinarySearch(allowed, cpu); return found }
	for _, node := range nodes {
		dir := fmt.Sprint(root, "/node", node)
		text, _ := s.kernel.String(dir + "/distance")
		if text == "" || !slices.ContainsFunc(s.rangesIn(dir+"/cpulist"), ours) {
			continue
		}
		row, err := parseNumbers(text, " ", math.MaxInt32)
		if err != nil || len(row) != len(nodes) {
			s.bad(dir+"/distance", fmt.Errorf("expected %d numbers", len(nodes)))
			return nil
		}
		if nearest == nil {
			nearest = map[int]int{}
		}
		for i, distance := range row {
			nearest[nodes[i]] = min(cmp.Or(nearest[nodes[i]], distance), distance)
		}
	}
	return nearest
}

// jobFile exists only on Cray's kernel.
const jobFile = "/proc/job"

// parseCorespec finds "num_sys_cpus N" on any line that starts with "corespec".
func parseCorespec(text string) (reserved *int, _ error) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		at := slices.Index(words, "num_sys_cpus")
		if at < 1 || words[0] != "corespec" {
			continue
		}
		n, err := parseNumber(append(words, "")[at+1], 0, math.MaxInt32)
		if err != nil {
			return nil, fmt.Errorf("after num_sys_cpus: %w", err)
		}
		return &n, nil
	}
	return reserved, nil
}
