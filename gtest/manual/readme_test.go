package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(text)
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// Each block of Go is a whole program, and the next block is what it prints.
func TestREADMEPrograms(t *testing.T) {
	blocks, programs := fenced.FindAllStringSubmatch(read(t, "README.md"), -1), 0
	for i, block := range blocks {
		if block[1] != "go" {
			continue
		}
		programs++
		require.Less(t, i+1, len(blocks), "a program needs its output")
		file := filepath.Join(t.TempDir(), "main.go")
		require.NoError(t, os.WriteFile(file, []byte(block[2]), 0o600))
		var stderr strings.Builder
		run := exec.CommandContext(t.Context(), "go", "run", file)
		run.Dir, run.Stderr = root, &stderr
		output, err := run.Output()
		require.NoError(t, err, stderr.String())
		require.Equal(t, blocks[i+1][2], string(output))
	}
	require.Positive(t, programs)
}

func TestREADMEListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range pages(t) {
		require.True(t, page == "README.md" || strings.Contains(readme, "]("+page+")"), "the README does not link to %s", page)
	}
}
