package manual

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryPackageHasAComment(t *testing.T) {
	commented := map[string]bool{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name() == "testdata" || d.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.PackageClauseOnly|parser.ParseComments)
		require.NoError(t, err)
		dir := path.Dir(name)
		commented[dir] = commented[dir] || file.Doc.Text() != ""
		return nil
	}))
	require.Contains(t, commented, "ucp")
	for dir, ok := range commented {
		assert.True(t, ok, "%s has no package comment", dir)
	}
}

// A step of a path through the code is a table row that starts with a file and its functions.
var step = regexp.MustCompile(`(?m)^\| \[[^\]]*\]\(\.\./(\S+\.go)\) \| ([^|]*) \|`)

func TestArchitectureNamesRealFunctions(t *testing.T) {
	steps := step.FindAllStringSubmatch(read(t, "docs/architecture.md"), -1)
	require.NotEmpty(t, steps)
	for _, s := range steps {
		source := read(t, s[1])
		for _, name := range codeSpan.FindAllString(s[2], -1) {
			declaration := strings.Trim(name, "`")
			if receiver, method, ok := strings.Cut(declaration, "."); ok {
				declaration = `\(\w+ \*?` + receiver + `\) ` + method
			}
			assert.True(t, regexp.MustCompile(`(?m)^func `+declaration+`\(`).MatchString(source), "%s has no %s", s[1], name)
		}
	}
}
