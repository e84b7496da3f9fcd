package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestPrecedence(t *testing.T) {
	type s = []Setting
	for name, tc := range map[string]struct {
		file, env        string
		settings         s
		rc, ud, warnings int
		source           string
	}{
		"inherited":            {env: "UCX_IB_SL=4", rc: 4, ud: 4, source: "environment variable UCX_IB_SL"},
		"specific wins":        {env: "UCX_RC_VERBS_SL=6 UCX_RC_SL=5 UCX_IB_SL=4", rc: 6, ud: 4, source: "UCX_RC_VERBS_SL"},
		"environment, file":    {file: "UCX_IB_SL=5", env: "UCX_IB_SL=4", rc: 4, ud: 4, source: "environment"},
		"specific file":        {file: "\nUCX_RC_SL=5", env: "UCX_IB_SL=4", rc: 5, ud: 4, source: "ucx.conf:2"},
		"prefix":               {env: "APP_UCX_IB_SL=4 UCX_RC_VERBS_SL=6", rc: 4, ud: 4, source: "APP_UCX_IB_SL"},
		"prefix in file":       {file: "APP_UCX_IB_SL=4", env: "UCX_IB_SL=6", rc: 4, ud: 4, source: "APP_UCX_IB_SL at"},
		"another prefix":       {file: "B_UCX_IB_SL=x", env: "B_UCX_IB_SL=x", source: "default"},
		"lower case":           {env: "ucx_rc_sl='2' UCX_UD_SL=3 ucx_ud_sl=4", rc: 2, ud: 3, source: "ucx_rc_sl"},
		"soft":                 {settings: s{Soft("ib_sl", " 1 ")}, rc: 1, ud: 1, source: "soft setting of UCX_IB_SL"},
		"soft, environment":    {env: "UCX_IB_SL=4", settings: s{Soft("RC_SL", "1")}, rc: 4, ud: 4, source: "environment"},
		"soft, file":           {file: "UCX_IB_SL=4", settings: s{Soft("RC_SL", "1")}, rc: 4, ud: 4, source: "ucx.conf:1"},
		"firm, environment":    {env: "APP_UCX_RC_SL=4", settings: s{Firm("UCX_IB_SL", "1")}, rc: 1, ud: 1, source: "firm"},
		"firm, soft":           {settings: s{Firm("IB_SL", "1"), Soft("RC_SL", "2")}, rc: 1, ud: 1, source: "firm"},
		"firm, later":          {settings: s{Firm("IB_SL", "1"), OptionString("IB_SL=2")}, rc: 2, ud: 2, source: `option string "IB_SL=2"`},
		"firm, specific":       {settings: s{Firm("RC_SL", "1"), Firm("IB_SL", "2")}, rc: 1, ud: 2, source: "UCX_RC_SL"},
		"lock, earlier":        {settings: s{Firm("RC_SL", "2"), Locked("IB_SL", "1")}, rc: 1, ud: 1, source: "locked"},
		"lock, same value":     {settings: s{Locked("IB_SL", "1"), Firm("IB_SL", "0x1")}, rc: 1, ud: 1, source: "locked"},
		"lock, environment":    {env: "UCX_RC_VERBS_SL=4", settings: s{Locked("IB_SL", "1")}, rc: 1, ud: 1, warnings: 1, source: "locked"},
		"lock, later":          {settings: s{Locked("IB_SL", "1"), Firm("IB_SL", "2"), Soft("IB_SL", "3")}, rc: 1, ud: 1, warnings: 2, source: "locked"},
		"lock, specific":       {settings: s{Locked("IB_SL", "1"), OptionString("RC_SL=2")}, rc: 1, ud: 1, warnings: 1, source: "locked"},
		"lock, specific lock":  {settings: s{Locked("IB_SL", "1"), Locked("RC_SL", "2")}, rc: 1, ud: 1, warnings: 1, source: "UCX_IB_SL"},
		"lock, other table":    {settings: s{Locked("RC_SL", "1"), Firm("IB_SL", "2")}, rc: 1, ud: 2, warnings: 1, source: "locked"},
		"lock, never silenced": {env: "UCX_WARN_UNUSED_ENV_VARS=n", settings: s{Locked("RC_SL", "1"), Firm("RC_SL", "2")}, rc: 1, warnings: 1, source: "locked"},
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, Options{Environ: strings.Fields(tc.env), Files: []string{writeConf(t, tc.file)}, Prefix: "APP", Settings: tc.settings})
			assert.Equal(t, tc.rc, verbsSL.Get(c))
			assert.Equal(t, tc.ud, udSL.Get(c))
			assert.Contains(t, verbsSL.Source(c).String(), tc.source)
			assert.Len(t, c.Warnings(), tc.warnings)
		})
	}
}

func TestEveryBadValueIsReported(t *testing.T) {
	path := writeConf(t, "# site\nUCX_IB_SL=16")
	_, err := tryLoad(Options{Environ: []string{"UCX_RC_SL=3x"}, Files: []string{path}, Settings: []Setting{Locked("IB_SL", "1")}})
	require.ErrorIs(t, err, ucs.ErrInvalid)
	require.EqualError(t, err,
		`invalid argument: UCX_IB_SL="16" (from UCX_IB_SL at `+path+`:2): out of range; expected integer from 0 to 15`+"\n"+
			`invalid argument: UCX_RC_SL="3x" (from environment variable UCX_RC_SL): not a whole number; expected integer from 0 to 15`)
}

func TestNilEnvironIsTheProcesss(t *testing.T) {
	t.Setenv("UCX_IB_SL", "7")
	c, err := Load(Options{Files: []string{}}, ibTable)
	require.NoError(t, err)
	assert.Equal(t, 7, slKey.Get(c))
	assert.Zero(t, slKey.Get(load(t, Options{})))
}
