package tcp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

func load(variables ...string) (*config.Config, error) {
	return config.Load(config.Options{Environ: append([]string{}, variables...), Files: []string{}}, settings)
}

func TestLoadingChecksThePortRange(t *testing.T) {
	for text, want := range map[string]portRange{"7000-7099": {7000, 7099}, "80": {80, 80}} {
		cfg, err := load("UCX_TCP_PORT_RANGE=" + text)
		require.NoError(t, err)
		require.Equal(t, want, portsKey.Get(cfg))
		require.Equal(t, text, want.String())
	}
	for _, bad := range []string{"", "2-1", "70000", "1-", "http"} {
		_, err := load("UCX_TCP_PORT_RANGE=" + bad)
		require.ErrorIs(t, err, ucs.ErrInvalid, bad)
		require.ErrorContains(t, err, "7000-7099")
	}
}

// No interface is opened, so nothing listens.
func TestNetdevsNarrowTheDevices(t *testing.T) {
	open := func(list string) (used, leftOut []string) {
		cfg, err := load("UCX_TCP_NETDEVS=" + list)
		require.NoError(t, err)
		resources, dropped := New().Open(uct.Env{Config: cfg, Excluded: func(_, _ string) error { return nil }})
		for _, r := range resources {
			used = append(used, r.Device)
		}
		for _, d := range dropped {
			if strings.HasSuffix(d.Reason.Error(), "UCX_TCP_NETDEVS="+list) {
				leftOut = append(leftOut, d.Device)
			}
		}
		return used, leftOut
	}
	used, _ := open("lo")
	require.Equal(t, []string{"lo"}, used)
	used, leftOut := open("^lo")
	require.NotContains(t, used, "lo")
	require.Equal(t, []string{"lo"}, leftOut)
}
