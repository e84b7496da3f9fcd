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

// layer is a part of the module. It imports only itself and earlier layers.
type layer int

const (
	unknown layer = iota
	services
	contract
	shared
	verbs
	extensions
	transports
	protocols
	mocks
	clients
	fixtures
	programs
)

// layers gives a folder the layer of the longest path here that holds it.
var layers = map[string]layer{
	"ucs": services, "internal": shared, "uct/ib/verbs": verbs, "internal/uctext": extensions, "uct": transports,
	"ucp": protocols, "contrib": mocks, "contrib/nixl": clients,
	"cmd": programs, "examples": programs, "tools": programs,
}

func layerOf(dir string) layer {
	if dir == "uct" {
		return contract
	}
	for ; dir != "."; dir = path.Dir(dir) {
		if strings.HasSuffix(dir, "test") { // a harness is named as net/http/httptest is
			return fixtures
		}
		if l, ok := layers[dir]; ok {
			return l
		}
	}
	return unknown
}

func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// source is a Go file, whatever its build tags.
type source struct {
	name, pkg   string
	imports     []string
	otherModule bool
}

// inOtherModule reports whether a folder below the root has a go.mod that governs file.
func inOtherModule(tree fs.FS, file string) bool {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if _, err := fs.Stat(tree, path.Join(dir, "go.mod")); err == nil {
			return true
		}
	}
	return false
}

// linked returns the folders of the library's public packages, and of all that they import.
func linked(sources []source) map[string]bool {
	imports := map[string][]string{}
	for _, s := range sources {
		if dir := path.Dir(s.name); !strings.HasSuffix(s.name, "_test.go") {
			imports[dir] = append(imports[dir], s.imports...)
		}
	}
	reached := map[string]bool{}
	var visit func(dir string)
	visit = func(dir string) {
		if reached[dir] {
			return
		}
		reached[dir] = true
		for _, imported := range imports[dir] {
			if next, ours := strings.CutPrefix(imported, module+"/"); ours {
				visit(next)
			}
		}
	}
	for dir := range imports {
		if within(dir, "ucs", "uct", "ucp") && !slices.Contains(strings.Split(dir, "/"), "internal") {
			visit(dir)
		}
	}
	return reached
}

// objection says why s may not import imported, or returns "".
func objection(s source, imported string, inLibrary bool) string {
	file := s.name
	words := strings.Split(strings.TrimSuffix(path.Base(file), ".go"), "_")
	switch {
	case imported == "unsafe" && !slices.Contains(words, "unsafe") && !slices.Contains(words, "cgo"):
		return "unsafe belongs in *_unsafe.go"
	case imported == "C" && (!slices.Contains(words, "cgo") || inLibrary && !within(file, "uct/ib/internal/native")):
		return "cgo belongs in *_cgo.go, and the library's in uct/ib/internal/native"
	case strings.HasSuffix(file, "_test.go"):
		if imported == module+"/gtest" && !strings.HasSuffix(s.pkg, "_test") {
			return "a test that imports gtest is an external _test package"
		}
		return ""
	case within(imported, module):
		return layerObjection(file, layerOf(strings.TrimPrefix(imported, module+"/")))
	case s.otherModule: // what it requires does not reach the library's users
		return ""
	}
	return dependencyObjection(layerOf(path.Dir(file)), imported)
}

func layerObjection(file string, to layer) string {
	switch from := layerOf(path.Dir(file)); {
	case from == unknown || to == unknown:
		return "the folder belongs to no layer"
	case to > from:
		return "imports run one way: ucs, uct, internal, verbs, uctext, transports, ucp, contrib, gtest, cmd"
	case from == mocks && to == protocols:
		return "a mock knows nothing of ucp"
	case from == clients && to != clients && to != services && to != protocols:
		return "contrib/nixl uses only ucs and ucp's public API"
	case from == programs && to == fixtures:
		return "only tests import gtest"
	case from == protocols && (to == transports || to == verbs) && file != "ucp/transports.go":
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
		within(imported, "go.uber.org/zap", "golang.org/x/sys", "golang.org/x/text"),
		from == fixtures && within(imported, "github.com/stretchr/testify", "go.uber.org/goleak"),
		from == programs && within(imported, "github.com/spf13/pflag"):
		return ""
	}
	return "the library depends only on zap, x/sys and x/text"
}

func readSources(t *testing.T, tree fs.FS) (sources []source) {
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
		text, err := fs.ReadFile(tree, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		require.NoError(t, err)
		s := source{name: name, pkg: file.Name.Name, otherModule: inOtherModule(tree, name)}
		for _, spec := range file.Imports {
			s.imports = append(s.imports, strings.Trim(spec.Path.Value, "\"`"))
		}
		sources = append(sources, s)
		return nil
	}))
	return sources
}

func badImports(sources []source) (objections []string) {
	library := linked(sources)
	for _, s := range sources {
		for _, imported := range s.imports {
			if why := objection(s, imported, library[path.Dir(s.name)]); why != "" {
				objections = append(objections, fmt.Sprintf("%s imports %q, but %s", s.name, imported, why))
			}
		}
	}
	return objections
}

// unlinkedInternals returns the files under internal/ whose package the library does not link.
func unlinkedInternals(sources []source) (files []string) {
	library := linked(sources)
	for _, s := range sources {
		if within(s.name, "internal") && !library[path.Dir(s.name)] {
			files = append(files, s.name)
		}
	}
	return files
}

func TestImportsKeepTheLayers(t *testing.T) {
	sources := readSources(t, os.DirFS(".."))
	require.True(t, linked(sources)["internal/ring"])
	require.Empty(t, badImports(sources))
	require.Empty(t, unlinkedInternals(sources), "internal/ holds only what the library links")
}

func TestImportCheckFindsUnlinkedInternals(t *testing.T) {
	importing := func(file, dir string) source { return source{name: file, imports: []string{module + "/" + dir}} }
	require.Equal(t, []string{"internal/tested/a.go", "internal/tool/a.go"}, unlinkedInternals([]source{
		importing("ucp/a.go", "ucp/internal/core"),
		importing("ucp/internal/core/a.go", "internal/used"),
		importing("ucp/a_test.go", "internal/tested"),
		importing("gtest/a.go", "internal/tested"),
		importing("cmd/ucxgo/a.go", "internal/tool"),
		importing("ucp/internal/unused/a.go", "internal/tool"),
		{name: "internal/used/a.go"},
		{name: "internal/tested/a.go"},
		{name: "internal/tool/a.go"},
	}))
}

func TestImportCheckObjects(t *testing.T) {
	for _, c := range []struct{ file, imported, why string }{
		{"ucs/config/a.go", module + "/uct", "one way"},
		{"uct/a.go", module + "/uct/sm", "one way"},
		{"internal/cpu/word/a.go", module + "/uct/sm", "one way"},
		{"uct/sm/a.go", module + "/ucp", "one way"},
		{"uct/ib/a.go", module + "/contrib/ibmock", "one way"},
		{"uct/ib/a.go", module + "/uct/ib/internal/verbstest", "one way"},
		{"internal/uctext/bulk/a.go", module + "/uct/tcp", "one way"},
		{"ucp/a.go", module + "/uct/ib/verbs", "only ucp/transports.go"},
		{"ucp/a.go", module + "/gtest", "one way"},
		{"ucp/internal/wire/transports.go", module + "/uct/sm", "only ucp/transports.go"},
		{"contrib/ibmock/a.go", module + "/ucp", "knows nothing of ucp"},
		{"contrib/nixl/a.go", module + "/internal/cause", "public API"},
		{"contrib/ibmock/a.go", "testing", "import testing"},
		{"contrib/ibmock/a.go", "github.com/stretchr/testify/require", "only on zap"},
		{"cmd/ucxgo/a.go", module + "/gtest", "only tests"},
		{"ucp/a.go", "github.com/spf13/pflag", "only on zap"},
		{"tools/bench/a.go", "google.golang.org/grpc", "only on zap"},
		{"ucp/a_test.go", module + "/gtest", "external"},
		{"ucp/a.go", "unsafe", "_unsafe.go"},
		{"uct/ib/internal/native/a.go", "C", "cgo belongs"},
		{"ucp/a_cgo.go", "C", "cgo belongs"},
		{"util/a.go", module + "/ucs", "no layer"},
	} {
		objections := badImports(readSources(t, fstest.MapFS{c.file: {Data: fmt.Appendf(nil, "package p\nimport %q\n", c.imported)}}))
		require.Len(t, objections, 1, "%s importing %s", c.file, c.imported)
		require.Contains(t, objections[0], c.why)
	}
}
