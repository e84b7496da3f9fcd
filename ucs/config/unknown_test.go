package config

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestUnknownNameWarnsOnce(t *testing.T) {
	for name, advice := range map[string]string{
		"UCX_TSL":           "did you mean UCX_TLS?",
		"UCX_SL":            "did you mean UCX_IB_SL or UCX_RC_SL or UCX_UD_SL?",
		"UCX_RNDV_TRESH":    "did you mean UCX_RNDV_THRESH?",
		"UCX_RC_GID_INDEX":  "did you mean UCX_IB_GID_INDEX?",
		"UCX_MEMTYPE_CACH":  "did you mean UCX_MEMTYPE_CACHE?",
		"UCX_QQQQQQQQQQQQQ": "lists the keys",
		"TLS":               "did you mean UCX_TLS?",
	} {
		opts := Options{Environ: []string{name + "=1", "PATH=/bin"}, Files: []string{writeConf(t, name+"=1")}}
		warnings := load(t, opts).Warnings()
		require.Len(t, warnings, 1, name)
		assert.Contains(t, warnings[0], "unknown key "+name)
		assert.Contains(t, warnings[0], advice)

		opts.Environ = append(opts.Environ, "UCX_WARN_UNUSED_ENV_VARS=n")
		assert.Empty(t, load(t, opts).Warnings())
	}
}

func TestUnknownNameFromCodeIsAnError(t *testing.T) {
	for _, s := range []Setting{Soft("TSL", "rc"), Firm("TSL", "rc"), Locked("TSL", "rc"), OptionString("TSL=rc")} {
		_, err := tryLoad(Options{Settings: []Setting{s}})
		require.ErrorIs(t, err, ucs.ErrInvalid)
		assert.ErrorContains(t, err, "did you mean UCX_TLS?")
	}
}

func TestUCXsOtherKeysAreAccepted(t *testing.T) {
	c := load(t, Options{
		Environ:  []string{"UCX_MEMTYPE_CACHE=n", "UCX_CUDA_IPC_CACHE=n", "UCX_CONFIG_DIR=/x", "UCX_IB_SL=1"},
		Settings: []Setting{Firm("DC_MLX5_NUM_DCI", "8"), Soft("MEMTYPE_CACHE", "n")},
	})
	assert.Empty(t, c.Warnings())
	assert.Equal(t, []string{"UCX_CUDA_IPC_CACHE", "UCX_DC_MLX5_NUM_DCI", "UCX_MEMTYPE_CACHE"}, c.Ignored())
	assert.Len(t, slices.Compact(slices.Sorted(ucxKeys)), 1163)
}
