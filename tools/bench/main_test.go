package main

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRowsArePickedByName(t *testing.T) {
	b := bench{rows: regexp.MustCompile("shm tag_lat|tag_bw 1 MiB, heap")}
	sections, err := b.chosen()
	require.NoError(t, err)
	require.Len(t, sections, 1)
	require.Len(t, sections[0].rows, 2)
	assert.Equal(t, "shm tag_lat 8 B", sections[0].rows[0].String())

	b.lab = true
	_, err = b.chosen()
	require.ErrorContains(t, err, "no row matches")
}

func TestTheSweepTakesOtherSizes(t *testing.T) {
	sizes, err := parseSizes("600,72,600")
	require.NoError(t, err)
	b := bench{rows: regexp.MustCompile("^sweep tcp ucp_get"), sizes: sizes}
	sections, err := b.chosen()
	require.NoError(t, err)
	require.Len(t, sections, 1)
	assert.Equal(t, "[sweep tcp ucp_get 72 B, emulated sweep tcp ucp_get 600 B, emulated]", fmt.Sprint(sections[0].rows))

	for _, text := range []string{"", "0", "8,", "4k"} {
		_, err := parseSizes(text)
		require.ErrorContains(t, err, "not a number of bytes", text)
	}
}

func TestAMissingUCXSaysHowToInstallIt(t *testing.T) {
	p := programs{ucxgo: os.Args[0], peer: os.Args[0], newUCX: t.TempDir()}
	require.ErrorContains(t, p.find(), "scripts/ucx-peer --setup")

	// A prefix whose programs do nothing will do for 1.22.
	require.NoError(t, os.Mkdir(p.newUCX+"/bin", 0o700))
	for _, name := range []string{"ucx_info", "ucx_perftest"} {
		require.NoError(t, os.Symlink("/bin/true", p.newUCX+"/bin/"+name))
	}
	p.oldUCX = t.TempDir()
	require.ErrorContains(t, p.find(), "ucx-utils")
}

func TestTheCallersSettingsStayOut(t *testing.T) {
	t.Setenv("UCX_TLS", "tcp")
	t.Setenv("PEER_WAIT", "sleep")
	stdout, _, err := output([]string{"UCX_NET_DEVICES=lo"}, "env")
	require.NoError(t, err)
	assert.Equal(t, []string{"UCX_NET_DEVICES=lo"}, regexp.MustCompile(`(?m)^(UCX|PEER)_.*`).FindAllString(stdout, -1))
}
