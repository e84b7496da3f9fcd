package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCommandsFeatures(t *testing.T) {
	features, err := commandFeatures("../../cmd/ucxgo")
	require.NoError(t, err)
	assert.Subset(t, features, []string{
		"cmd version", "cmd info, flag --json", "cmd info, flag -c = --config", "cmd doctor, flag --mock VALUE",
		"cmd perftest, flag --size VALUE", "cmd perftest, flag --zero-copy", "cmd perftest, test tag_sync_lat",
		"cmd perftest, column 8 overall_mr", "setting UCX_TLS", "setting UCX_RC_VERBS_SL", "setting UCX_IB_SL",
	})
	assert.NotContains(t, features, "cmd perftest, flag --spawned")
}
