package gtest_test

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

const module = "github.com/ucxgo/ucxgo"

// oracle is a test fixture, whose C cannot stand in test files.
const oracle = "uct/ib/mlx5/internal/oracle"

// layer is a part of the module. It imports only itself and earlier layers.
type layer int

const (
	unknown layer = iota
	services
	contract
	shared
	transports
	protocols
	mocks
	fixtures
	programs
)

func layerOf(dir string) layer {
	switch {
	case strings.HasPrefix(dir, "uct/"), dir == "internal/uctext/mlx5dv":
		return transports
	case within(dir, "internal/verbstest", "internal/child"):
		return fixtures
	}
	top, _, _ := strings.Cut(dir, "/")
	return map[string]layer{
		"ucs": services, "uct": contract, "internal": shared, "ucp": protocols,
		"contrib": mocks, "gtest": fixtures, "cmd": programs, "examples": programs,
	}[top]
}

func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// objection says why file, of package pkg, may not import imported, or returns "".
func objection(file, pkg, imported string) string {
	words := strings.Split(strings.TrimSuffix(path.Base(file), ".go"), "_")
	switch {
	case imported == "unsafe" && !slices.Contains(words, "unsafe") && !slices.Contains(words, "cgo"):
		return "unsafe belongs in *_unsafe.go"
	case imported == "C" && (!slices.Contains(words, "cgo") || !within(file, "uct/ib/internal/native", oracle)):
		return "cgo belongs in uct/ib/internal/native/*_cgo.go"
	case strings.HasSuffix(file, "_test.go"):
		if imported == module+"/gtest" && !strings.HasSuffix(pkg, "_test") {
			return "a test that imports gtest is an external _test package"
		}
		return ""
	case within(imported, module):
		return layerObjection(file, layerOf(strings.TrimPrefix(imported, module+"/")))
	}
	return dependencyObjection(layerOf(path.Dir(file)), imported)
}

func layerObjection(file string, to layer) string {
	switch from := layerOf(path.Dir(file)); {
	case from == unknown || to == unknown:
		return "the folder belongs to no layer"
	case to > from:
		return "imports run one way: ucs, uct, internal, transports, ucp, contrib, gtest, cmd"
	case from == mocks && to == protocols:
		return "a mock knows nothing of ucp"
	case from == programs && to == fixtures:
		return "only tests import gtest"
	case from == protocols && to == transports && file != "ucp/transports.go":
		return "only ucp/transports.go names transports"
	}
	return ""
}

func dependencyObjection(from layer, imported string) string {
	host, _, _ := strings.Cut(imported, "/")
	switch {
	case imported == "testing" && from != fixtures:
		return "only tests and gtest import testing"
	case !strings.Contains(host, "."),
		within(imported, "go.uber.org/zap", "golang.org/x/sys"),
		from == fixtures && within(imported, "github.com/stretchr/testify", "go.uber.org/goleak"),
		from == programs && within(imported, "github.com/spf13/pflag"):
		return ""
	}
	return "the library depends only on zap and x/sys"
}

// checkImports reads the Go files of tree, whatever their build tags.
func checkImports(t *testing.T, tree fs.FS) (files, objections []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name() == "testdata" || d.Name()[0] == '.'):
			return fs.SkipDir
		case d.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)
		files = append(files, name)
		for _, spec := range file.Imports {
			if why := objection(name, file.Name.Name, strings.Trim(spec.Path.Value, "\"`")); why != "" {
				objections = append(objections, fmt.Sprintf("%s imports %s, but %s", name, spec.Path.Value, why))
			}
		}
		return nil
	}))
	return files, objections
}

func TestImportsKeepTheLayers(t *testing.T) {
	files, objections := checkImports(t, os.DirFS(".."))
	require.Contains(t, files, "uct/transport.go")
	require.Empty(t, objections)
}

func TestImportCheckObjects(t *testing.T) {
	for _, c := range []struct{ file, imported, why string }{
		{"ucs/config/a.go", module + "/uct", "one way"},
		{"uct/a.go", module + "/uct/sm", "one way"},
		{"internal/cpu/word/a.go", module + "/uct/sm", "one way"},
		{"uct/sm/a.go", module + "/ucp", "one way"},
		{"uct/ib/a.go", module + "/contrib/ibmock", "one way"},
		{"ucp/a.go", module + "/gtest", "one way"},
		{"ucp/internal/wire/transports.go", module + "/uct/sm", "only ucp/transports.go"},
		{"contrib/ibmock/a.go", module + "/ucp", "knows nothing of ucp"},
		{"contrib/ibmock/a.go", "testing", "import testing"},
		{"contrib/ibmock/a.go", "github.com/stretchr/testify/require", "only on zap"},
		{"cmd/ucxgo/a.go", module + "/gtest", "only tests"},
		{"ucp/a.go", "github.com/spf13/pflag", "only on zap"},
		{"ucp/a_test.go", module + "/gtest", "external"},
		{"ucp/a.go", "unsafe", "_unsafe.go"},
		{"uct/ib/internal/native/a.go", "C", "cgo belongs"},
		{"ucp/a_cgo.go", "C", "cgo belongs"},
		{"util/a.go", module + "/ucs", "no layer"},
	} {
		_, objections := checkImports(t, fstest.MapFS{c.file: {Data: fmt.Appendf(nil, "package p\nimport %q\n", c.imported)}})
		require.Len(t, objections, 1, "%s importing %s", c.file, c.imported)
		require.Contains(t, objections[0], c.why)
	}
}
