package manual

import (
	"go/build"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// packageRow has a package of ucp/internal and its job. Only those above the leaves have a
// third column, which lists what they import of each other.
var packageRow = regexp.MustCompile("(?m)^\\| `([a-z]+)` \\| [^|]* \\|(?:([^|\n]*)\\|)?$")

func TestUCPsPackagesImportWhatTheArchitectureSays(t *testing.T) {
	const internal = "../../ucp/internal"
	documented, isLeaf := map[string][]string{}, map[string]bool{}
	for _, row := range packageRow.FindAllStringSubmatch(read(t, "docs/architecture.md"), -1) {
		documented[row[1]] = strings.FieldsFunc(row[2], func(r rune) bool { return r < 'a' || r > 'z' })
		isLeaf[row[1]] = row[2] == ""
	}
	folders, err := os.ReadDir(internal)
	require.NoError(t, err)
	require.Len(t, folders, len(documented)+1, "all but coretest")

	for name, want := range documented {
		pkg, err := build.ImportDir(path.Join(internal, name), 0)
		require.NoError(t, err)
		var got []string
		for _, imported := range pkg.Imports {
			if _, other, ok := strings.Cut(imported, "/ucp/internal/"); ok && !isLeaf[other] {
				got = append(got, other)
			}
		}
		assert.ElementsMatch(t, want, got, "the imports of %s", name)
	}
}
