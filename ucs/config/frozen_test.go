package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// loadAsUCP reads the given files, and nothing else, into the library's real tables.
func loadAsUCP(t *testing.T, files ...string) *config.Config {
	t.Helper()
	cfg, err := ucp.LoadConfig(ucp.Options{Config: config.Options{Environ: []string{}, Files: append([]string{}, files...)}})
	require.NoError(t, err)
	return cfg
}

// Users keep ucx.conf files, so every release must read these as the first did.
// Add files to testdata/frozen, and never change one.
func TestFrozenFilesKeepTheirMeaning(t *testing.T) {
	for file, meaning := range map[string]string{
		"site.conf":    "site.want",
		"windows.conf": "site.want", // a byte-order mark and CRLF
		"utf16.conf":   "site.want",
		"script.conf":  "site.want",
		"printed.conf": "printed.conf", // by ucxgo info -c, so it has every key
	} {
		t.Run(file, func(t *testing.T) {
			cfg := loadAsUCP(t, filepath.Join("testdata/frozen", file))
			require.Empty(t, cfg.Warnings())
			var got strings.Builder
			require.NoError(t, cfg.Print(&got, false))
			want, err := os.ReadFile(filepath.Join("testdata/frozen", meaning))
			require.NoError(t, err)
			require.NotEmpty(t, want)
			require.Subset(t, strings.Split(got.String(), "\n"), strings.Split(string(want), "\n"))
		})
	}
}
