package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestScriptsForUCX(t *testing.T) {
	top, ib := NewTable("", "Top", nil), NewTable("IB", "IB", nil)
	rc := NewTable("RC", "RC", ib)
	Declare(top, "MAX_RMA_RAILS", "1", Count(1, 16), "")
	Declare(top, "PEER_TIMEOUT", "1s", Duration(time.Millisecond), "")
	Declare(ib, "NUM_PATHS", "1", Count(1, 16), "")
	Declare(ib, "SL", "0", Int(0, 15), "")
	Declare(ib, "ROCE_REACHABILITY_MODE", "route", Enum("route", "local_subnet"), "")
	Declare(rc, "RETRY_COUNT", "6", Count(0, 7), "")
	Declare(rc, "SEG_SIZE", "8K", Size(256, 1<<20), "")
	Declare(rc, "TIMEOUT", "1s", Duration(time.Microsecond), "")
	for _, c := range []struct{ env, value, warning string }{ // an error if value is empty
		{"UCX_RC_RETRY_COUNT=180", "UCX_RC_RETRY_COUNT=7", "UCX_RC_RETRY_COUNT: 180 is out of range; using 7"},
		{"UCX_RC_RETRY_COUNT=-1", "UCX_RC_RETRY_COUNT=6", "ignoring it"},
		{"UCX_RC_SEG_SIZE=4G", "UCX_RC_SEG_SIZE=1M", "using 1M"},
		{"UCX_RC_TIMEOUT=0", "UCX_RC_TIMEOUT=1.00us", "using 1µs"},
		{"UCX_MAX_RMA_LANES=0", "UCX_MAX_RMA_RAILS=1", "UCX_MAX_RMA_LANES: 0 is out of range"},
		{"UCX_MAX_RMA_LANES=2", "UCX_MAX_RMA_RAILS=2", ""},
		{"UCX_MAX_RMA_RAILS=3 UCX_MAX_RMA_LANES=2", "UCX_MAX_RMA_RAILS=3", ""},
		{"UCX_RC_ROCE_LOCAL_SUBNET=y UCX_RC_ROCE_REACHABILITY_MODE=route", "UCX_RC_ROCE_REACHABILITY_MODE=local_subnet", ""},
		{"UCX_IB_ROCE_LOCAL_SUBNET=n", "UCX_RC_ROCE_REACHABILITY_MODE=route", ""},
		{"UCX_IB_REG_METHODS=odp UCX_SOCKADDR_CM_ENABLE=y UCX_DC_VERBS_SL=1 UCX_IB_RCACHE_MAX_REGIONS=9", "UCX_RC_SL=0", ""},
		// The first release took any value for these.
		{"UCX_MAX_RMA_LANES=auto", "UCX_MAX_RMA_RAILS=1", `UCX_MAX_RMA_LANES="auto"`},
		{"UCX_IB_NUM_PATHS=-2", "UCX_RC_NUM_PATHS=1", "ignoring it"},
		{"UCX_RC_NUM_PATHS=", "UCX_RC_NUM_PATHS=1", "ignoring it"},
		{"UCX_MAX_RMA_RAILS=auto", "", ""},
		{"UCX_RC_RETRY_COUNT=-2", "", ""},
		{"UCX_IB_SL=16", "", ""},       // it names something, and 15 is no nearer than 0
		{"UCX_PEER_TIMEOUT=0", "", ""}, // no script for UCX sets it
	} {
		cfg, err := Load(Options{Environ: strings.Fields(c.env), Files: []string{writeConf(t, "UCX_ASYNC_MAX_EVENTS (deprecated)")}}, top, rc)
		if c.value == "" {
			require.ErrorIs(t, err, ucs.ErrInvalid, c.env)
			continue
		}
		require.NoError(t, err, c.env)
		var text strings.Builder
		require.NoError(t, cfg.Print(&text, false))
		assert.Contains(t, text.String(), c.value+"\n", c.env)
		if c.warning == "" {
			assert.Empty(t, cfg.Warnings(), c.env)
		} else if assert.Len(t, cfg.Warnings(), 1, c.env) {
			assert.Contains(t, cfg.Warnings()[0], c.warning)
		}
	}
}
