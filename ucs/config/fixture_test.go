package config

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	ucpTable   = NewTable("", "UCP context", nil)
	mdTable    = NewTable("IB", "IB memory domain", nil)
	ibTable    = NewTable("IB", "IB", nil)
	rcTable    = NewTable("RC", "RC", ibTable)
	verbsTable = NewTable("RC_VERBS", "RC verbs", rcTable)
	udTable    = NewTable("UD", "UD", ibTable)

	tlsKey    = Declare(ucpTable, "TLS", "all", List(Enum("all", "rc", "ud", "tcp", "shm", "self")), "Transports.")
	rndvKey   = Declare(ucpTable, "RNDV_THRESH", "auto", List(OrAuto(Size(0, math.MaxUint64))), "Threshold.")
	nameKey   = Declare(ucpTable, "NAME", "", String(), "Name.")
	gidKey    = DeclareLocal(mdTable, "GID_INDEX", "auto", OrAuto(Int(0, 255)), "GID.")
	forkKey   = DeclareLocal(ibTable, "FORK_INIT", "try", Enum("y", "n", "try"), "Fork.")
	slKey     = Declare(ibTable, "SL", "0", Int(0, 15), "Service level.\nSecond line.")
	inlineKey = Declare(ibTable, "RX_INLINE", "0", Size(0, 64), "Inline.")
	rcInline  = inlineKey.Override(rcTable, "64")
	waitKey   = Declare(rcTable, "TIMEOUT", "1s", Duration(time.Microsecond), "Timeout.")
	verbsSL   = slKey.Via(verbsTable)
	udSL      = slKey.Via(udTable)
)

// tryLoad loads the tables above, and reads nothing that opts does not name.
func tryLoad(opts Options) (*Config, error) {
	opts.Environ = append([]string{}, opts.Environ...)
	opts.Files = append([]string{}, opts.Files...)
	return Load(opts, ucpTable, mdTable, verbsTable, udTable)
}

func load(t *testing.T, opts Options) *Config {
	t.Helper()
	c, err := tryLoad(opts)
	require.NoError(t, err)
	return c
}

// writeConf returns the path of a ucx.conf in a directory of its own.
func writeConf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ucx.conf")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func parse[T any](t *testing.T, typ Type[T], text string) T {
	t.Helper()
	value, err := typ.Parse(text)
	require.NoError(t, err, text)
	return value
}
