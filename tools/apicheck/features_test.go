package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A change is a package before and after it. What follows a | is an internal
// package, which the first part may call in.
type change struct {
	name, before, after string
	want                error
}

func changes() []change {
	const leak = "func F() in.T { panic(0) } | "
	const seal = " | type S interface{ s() }"
	return []change{
		{"removed function", "func F() {}", "func f() {}", errBreak},
		{"parameter", "func F(int) {}", "func F(uint) {}", errBreak},
		{"variadic", "func F(...int) {}", "func F([]int) {}", errBreak},
		{"result", "func F() {}", "func F() error { return nil }", errBreak},
		{"constraint", "func F[T ~int]() {}", "func F[T int]() {}", errBreak},
		{"named constraint", "type c interface{ comparable; M() }; func F[T c]() {}", "type c interface{ comparable; N() }; func F[T c]() {}", errBreak},
		{"constant's value", "const ( A = iota; B )", "const ( A = iota; C; B )", errBreak},
		{"constant's type", "const A = 1", "const A int = 1", errBreak},
		{"long constant", `const A = "` + strings.Repeat("a", 99) + `b"`, `const A = "` + strings.Repeat("a", 99) + `c"`, errBreak},
		{"variable", "var V chan int", "var V <-chan int", errBreak},
		{"underlying type", "type T map[int][4]int", "type T map[int][5]int", errBreak},
		{"field", "type T struct{ A int }", "type T struct{ A *int }", errBreak},
		{"tag", "type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", errBreak},
		{"unnamed struct", "var V struct{ A int }", "var V struct{ A, B int }", errBreak},
		{"embedding", "type E int; type T struct{ E }", "type E int; type T struct{ E E }", errBreak},
		{"promoted field", "type T struct{ *e }; type e struct{ *e; A int }", "type T struct{ *e }; type e struct{ *e }", errBreak},
		{"promoted method", "type T struct{ e }; type e int; func (e) M() {}", "type T struct{ e }; type e int", errBreak},
		{"receiver", "type T int; func (T) M() {}", "type T int; func (*T) M() {}", errBreak},
		{"generic method", "type T[A, B any] int; func (T[A, B]) M(A) {}", "type T[A, B any] int; func (T[A, B]) M(B) {}", errBreak},
		{"wider interface", "type I interface{ A() }", "type I interface{ A(); B() }", errBreak},
		{"wider embedded interface", "type I interface{ e }; type e interface{}", "type I interface{ e }; type e interface{ B() }", errBreak},
		{"sealing", "type I interface{ A() }", "type I interface{ A(); b() }", errBreak},
		{"sealing from another package", "type I interface{ A() }", "type I interface{ A(); in.S }" + seal, errBreak},
		{"narrower sealed interface", "type I interface{ in.S; A() }" + seal, "type I interface{ in.S }" + seal, errBreak},
		{"interface's method", "type I interface{ A(); b() }", "type I interface{ A(int); b() }", errBreak},
		{"alias", "type T = int", "type T int", errBreak},
		{"alias's target", "type T = in.T | type T struct{ A int }", "type T = in.T | type T struct{}", errBreak},
		{"leaked method", leak + "type T int; func (T) M() {}", leak + "type T int", errBreak},
		{"leak of a leak", leak + "type T []u; type u struct{ A int }", leak + "type T []u; type u struct{}", errBreak},
		{"unexported type", "var V t; type t struct{ A int }", "var V t; type t struct{}", errBreak},

		{"new function", "", "func F() {}", errUnrecorded},
		{"new field", "type T struct{}", "type T struct{ A int }", errUnrecorded},
		{"new method", "type T int", "type T int; func (*T) M() {}", errUnrecorded},
		{"wider sealed interface", "type I interface{ a() }", "type I interface{ a(); B() }", errUnrecorded},
		{"wider interface with another package's seal", "type I interface{ in.S }" + seal, "type I interface{ in.S; B() }" + seal, errUnrecorded},
		{"wider interface that embeds a sealed one", "type I interface{ J }; type J interface{ a() }", "type I interface{ J; B() }; type J interface{ a() }", errUnrecorded},

		{"names of parameters", "func F[T any](a T, f func(b byte)) {}", "func F[U interface{}](c U, g func(d uint8)) {}", nil},
		{"unexported names", "type T struct{ a int }; func (T) m() {}", "type T struct{ b int }; func f() {}", nil},
		{"internal package", leak + "type T int; func G() {}", leak + "type T int", nil},
	}
}

// compile returns a module with each source as a package p0, p1 and so on.
func compile(t *testing.T, sources ...string) *module {
	t.Helper()
	files := fstest.MapFS{"go.mod": {Data: []byte("module example.com/m\ngo 1.26\n")}}
	for i, source := range sources {
		dir, imports := fmt.Sprint("p", i), ""
		public, internal, found := strings.Cut(source, "|")
		if found {
			files[dir+"/internal/in/in.go"] = &fstest.MapFile{Data: []byte("package in;" + internal)}
			imports = `import "example.com/m/` + dir + `/internal/in";`
		}
		files[dir+"/p.go"] = &fstest.MapFile{Data: []byte("package p;" + imports + public)}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	m, err := load(dir)
	require.NoError(t, err)
	return m
}

func TestEachKindOfChange(t *testing.T) {
	var sources [2][]string
	for _, c := range changes() {
		sources[0], sources[1] = append(sources[0], c.before), append(sources[1], c.after)
	}
	before, after := goFeatures(compile(t, sources[0]...)), goFeatures(compile(t, sources[1]...))
	for i, c := range changes() {
		own := func(features []string) (lines []string) {
			for _, line := range features {
				if strings.HasPrefix(line, fmt.Sprintf("pkg p%d,", i)) || strings.HasPrefix(line, fmt.Sprintf("pkg p%d/", i)) {
					lines = append(lines, line)
				}
			}
			return lines
		}
		assert.ErrorIs(t, reconcile(recordOf(t, own(before)), own(after), mode{}), c.want, c.name)
	}
}

func recordOf(t *testing.T, features []string) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), recordFile)
	require.NoError(t, reconcile(file, features, mode{write: true, allowBreaks: true}))
	return file
}
