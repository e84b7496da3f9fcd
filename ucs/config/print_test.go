package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func printed(t *testing.T, c *Config, full bool) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, c.Print(&b, full))
	return b.String()
}

func TestPrint(t *testing.T) {
	c := load(t, Options{Environ: []string{"UCX_IB_SL=0x3", "UCX_RNDV_THRESH=1k", "UCX_NAME=job #1"}})
	const brief = `UCX_TLS=all
UCX_RNDV_THRESH=1K
UCX_NAME="job #1"
UCX_IB_GID_INDEX=auto
UCX_IB_FORK_INIT=try
UCX_RC_VERBS_SL=3
UCX_RC_VERBS_RX_INLINE=64
UCX_RC_VERBS_TIMEOUT=1000000.00us
UCX_UD_SL=3
UCX_UD_RX_INLINE=0
UCX_WARN_UNUSED_ENV_VARS=y
`
	assert.Equal(t, brief, printed(t, c, false))
	assert.Contains(t, printed(t, c, true), `
#
# RC verbs configuration
#

#
# Service level.
# Second line.
# `+`
#
# syntax:    integer from 0 to 15
# inherits:  UCX_RC_SL, UCX_IB_SL
# source:    environment variable UCX_IB_SL
#
UCX_RC_VERBS_SL=3

`)
	for _, full := range []bool{false, true} {
		again := load(t, Options{Files: []string{writeConf(t, printed(t, c, full))}})
		assert.Equal(t, brief, printed(t, again, false))
		assert.Empty(t, again.Warnings())
	}
}
