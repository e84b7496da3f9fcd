package job

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
)

// quota looks at our cgroup and its ancestors, of either version. A container
// sees its own at the root, whatever path it is told.
func (s *source) quota() (tightest float64) {
	text, _ := s.kernel.String("/proc/self/cgroup")
	for line := range strings.Lines(text) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || parts[1] != "" && !slices.Contains(strings.Split(parts[1], ","), "cpu") {
			continue
		}
		for group := path.Join("/", parts[2]); ; group = path.Dir(group) {
			if quota := s.quotaOf(group, parts[1] == ""); quota > 0 {
				tightest = min(cmp.Or(tightest, quota), quota)
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}

func (s *source) quotaOf(group string, unified bool) float64 {
	file := path.Join("/sys/fs/cgroup", group, "cpu.max")
	if !unified {
		file = path.Join("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us")
	}
	text, err := s.kernel.String(file)
	if err != nil {
		return 0
	}
	if !unified {
		period, _ := s.kernel.String(path.Join(path.Dir(file), "cpu.cfs_period_us"))
		text += " " + period
	}
	quota, err := parseQuota(text)
	if err != nil {
		s.bad(file, err)
	}
	return quota
}

// parseQuota reads "quota period", and returns 0 for no limit.
func parseQuota(text string) (float64, error) {
	quotaText, periodText, _ := strings.Cut(text, " ")
	if quotaText == "max" || quotaText == "-1" {
		return 0, nil
	}
	quota, quotaErr := parseNumber(quotaText, 1, math.MaxUint32)
	period, periodErr := parseNumber(periodText, 1, math.MaxUint32)
	if quotaErr != nil || periodErr != nil {
		return 0, fmt.Errorf("%.40q is not a quota and a period", text)
	}
	return float64(quota) / float64(period), nil
}
