package config_test

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

const (
	referencePage = "../../docs/settings.md"
	regenerate    = "go test ./ucs/config -run TestReferenceIsCurrent -update"
	introduction  = "# Settings\n\n<!-- Generated from the tables in the code by: " + regenerate + " -->\n\n" +
		"Every key that has an effect. [Configuration](configuration.md) explains how values are written, where they come from,\n" +
		"and which wins. `ucxgo info -cf` prints those in force.\n"
)

func TestReferenceIsCurrent(t *testing.T) {
	want := introduction + loadAsUCP(t).Reference()
	if *update {
		require.NoError(t, os.WriteFile(referencePage, []byte(want), 0o666))
	}
	page, err := os.ReadFile(referencePage)
	require.NoError(t, err)
	require.Equal(t, want, string(page), "docs/settings.md is stale; run: %s", regenerate)
}
