package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// module is a module's packages, but for its programs.
type module struct {
	path     string
	packages []*types.Package
}

// load compiles the module in dir, and reads the compiler's export data.
func load(dir string) (*module, error) {
	list := exec.Command("go", "list", "-export", "-deps", "-f",
		"{{.ImportPath}}\t{{.Export}}\t{{if and (not .DepOnly) (ne .Name `main`)}}{{.Module.Path}}{{end}}", "./...")
	list.Dir = dir
	text, err := output(list)
	if err != nil {
		return nil, err
	}
	m, exports := new(module), map[string]string{}
	gc := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, export, owner := fields[0], fields[1], fields[2]
		if exports[path] = export; owner == "" || export == "" { // a folder of tests has none
			continue
		}
		pkg, err := gc.Import(path)
		if err != nil {
			return nil, err
		}
		m.path, m.packages = owner, append(m.packages, pkg)
	}
	return m, nil
}

// name returns a package's path, without the module's if it is one of ours.
func (m *module) name(pkg *types.Package) (name string, ours bool) {
	if pkg.Path() == m.path {
		return ".", true
	}
	return strings.CutPrefix(pkg.Path(), m.path+"/")
}

func importable(pkg *types.Package) bool {
	return !slices.Contains(strings.Split(pkg.Path(), "/"), "internal")
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", cmd.Args[0], cmd.Args[1], err, &stderr)
	}
	return string(text), nil
}
