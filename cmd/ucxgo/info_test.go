package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestInfoPrintsSettings(t *testing.T) {
	brief, stderr := start(t, "UCX_LOG_LEVEL=error info -c").succeeds(t)
	assert.Empty(t, stderr)
	assert.Contains(t, brief, "UCX_LOG_LEVEL=ERROR\n")
	assert.Regexp(t, `^(UCX_\w+=.*\n)+$`, brief)

	full, _ := start(t, "UCX_LOG_LEVEL=error info -cf").succeeds(t)
	assert.Contains(t, full, "environment")
	for line := range strings.Lines(brief) {
		assert.Contains(t, full, line)
	}
}

func TestInfoReportsBadSettings(t *testing.T) {
	for _, flag := range []string{"-c", "-d", "-cd"} {
		assert.Contains(t, start(t, "UCX_PEER_TIMEOUT=3x info "+flag).fails(t, 1), "UCX_PEER_TIMEOUT", flag)
		_, stderr := start(t, "UCX_LOG_LEVL=info info "+flag).succeeds(t)
		assert.Equal(t, 1, strings.Count(stderr, "unknown key UCX_LOG_LEVL"), "%s: %s", flag, stderr)
	}
}

func TestInfoListsTransportsAndReasons(t *testing.T) {
	text, _ := start(t, "UCX_TLS=posix info -d").succeeds(t)
	assert.Regexp(t, `(?s)^Transports:\n +shm .*mapped.*Dropped:.* cma [^\n]*UCX_TLS`, text)

	text, _ = start(t, "UCX_TLS=posix info -d --json").succeeds(t)
	var found struct {
		Transports, Dropped []struct{ Name, Device, Reason string }
		Ports               json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(text), &found))
	require.Len(t, found.Transports, 1)
	assert.Equal(t, "shm", found.Transports[0].Name)
	assert.NotEmpty(t, found.Transports[0].Device)
	assert.JSONEq(t, "[]", string(found.Ports))
	require.NotEmpty(t, found.Dropped)
	for _, d := range found.Dropped {
		assert.Contains(t, d.Reason, "UCX_TLS", d.Name)
	}
}

func TestInfoSucceedsWithNoTransport(t *testing.T) {
	text, _ := start(t, "UCX_TLS=cuda info -d").succeeds(t)
	assert.Contains(t, text, "none is usable")
	text, _ = start(t, "UCX_TLS=cuda info -d --json").succeeds(t)
	assert.Contains(t, text, `"transports": []`)
}

// unlistable is a machine whose libibverbs does not work.
type unlistable struct{ verbs.Provider }

func (unlistable) Devices() ([]string, error) { return nil, ucs.ErrUnsupported }

func TestSnapshotWithoutVerbs(t *testing.T) {
	snapshot := func(model ibmock.Description) (string, error) {
		fabric := ibmock.NewFabric(ibmock.Options{})
		defer func() { require.NoError(t, fabric.Close()) }()
		host, err := fabric.AddHost(model)
		require.NoError(t, err)
		var out strings.Builder
		err = printSnapshot(unlistable{host}, &out)
		return out.String(), err
	}
	model := ibmock.RoCEHost()
	text, err := snapshot(model)
	require.ErrorIs(t, err, ucs.ErrUnsupported, "an adapter must not be left out")
	assert.Empty(t, text)

	model.Devices = nil
	text, err = snapshot(model)
	require.NoError(t, err)
	got, err := ibmock.ParseHost([]byte(text))
	require.NoError(t, err)
	assert.Empty(t, got.Devices)
	assert.Len(t, got.Netdevs, len(model.Netdevs))
	assert.Equal(t, ucs.ErrUnsupported.Error(), got.About)
}
