package job

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCountHost(t *testing.T) {
	const list = "a.x.org\na\nb\na.y.org\n"
	for host, want := range map[string]int{"a": 3, "a.x.org": 2, "b.x.org": 1, "c": 0, "": 2} {
		n, err := countHost(list, host)
		require.NoError(t, err)
		require.Equal(t, want, n, host)
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"2(x3),1", "1(x2147483647),2", "0-3,8", "n1\nn1.a\n", ccm(1), "corespec num_sys_cpus", "5 10"} {
		f.Add(seed, uint16(2))
	}
	f.Fuzz(func(t *testing.T, text string, node uint16) {
		if n, err := tasksOnNode(text, int(node)); err == nil {
			require.Positive(t, n)
			shifted, err := tasksOnNode("9(x2),"+text, int(node)+2)
			require.NoError(t, err)
			require.Equal(t, n, shifted)
		}
		if set, err := parseRanges(text); err == nil {
			require.True(t, slices.IsSorted(set))
		}
		if n, err := countHost(text, "n1"); err == nil {
			require.LessOrEqual(t, n, len(strings.Fields(text)))
		}
		if c, err := parseCCM([]byte(text)); err == nil {
			require.Equal(t, text[4], *c.ProtectionTag)
		}
		if n, err := parseCorespec(text); err == nil && n != nil {
			require.GreaterOrEqual(t, *n, 0)
		}
		if quota, err := parseQuota(text); err == nil {
			require.GreaterOrEqual(t, quota, 0.0)
		}
	})
}
