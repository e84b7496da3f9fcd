package main

import (
	"fmt"
	"go/types"
	"strings"
)

// goFeatures lists the exported names of each importable package, and every type
// of the module that a program can reach through them.
func goFeatures(m *module) []string {
	w := &walker{module: m, seen: map[types.Object]bool{}}
	for _, pkg := range m.packages {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() && importable(pkg) {
				w.reach(object)
			}
		}
	}
	for len(w.queue) > 0 {
		object := w.queue[0]
		w.pkg, w.queue = object.Pkg(), w.queue[1:]
		w.object(object)
	}
	return w.features
}

type walker struct {
	module   *module
	seen     map[types.Object]bool
	queue    []types.Object
	pkg      *types.Package // of the object in hand
	features []string
}

func (w *walker) reach(object types.Object) {
	if !w.seen[object] {
		w.seen[object], w.queue = true, append(w.queue, object)
	}
}

func (w *walker) emitf(format string, args ...any) {
	name, _ := w.module.name(w.pkg)
	w.features = append(w.features, "pkg "+name+", "+fmt.Sprintf(format, args...))
}

func (w *walker) object(object types.Object) {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		w.emitf("const %s %s = %s", name, w.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		w.emitf("var %s %s", name, w.spell(object.Type()))
	case *types.Func:
		w.emitf("func %s%s%s", name, w.typeParams(object.Signature().TypeParams()), w.signature(object.Signature()))
	case *types.TypeName:
		switch t := object.Type().(type) {
		case *types.Alias:
			w.emitf("type %s%s = %s", name, w.typeParams(t.TypeParams()), w.spell(t.Rhs()))
		case *types.Named:
			w.named(name+w.typeParams(t.TypeParams()), t)
		}
	}
}

func (w *walker) named(name string, t *types.Named) {
	switch u := t.Underlying().(type) {
	case *types.Interface:
		w.contract(name, u)
		return
	case *types.Struct:
		w.emitf("type %s struct", name)
		w.fields(name, t, u, map[*types.Struct]bool{})
	default:
		w.emitf("type %s %s", name, w.spell(u))
	}
	values := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := method.Obj(); f.Exported() {
			star := "*"
			if values.Lookup(f.Pkg(), f.Name()) != nil {
				star = ""
			}
			w.emitf("method (%s%s) %s%s", star, t.Obj().Name(), f.Name(), w.signature(f.Type().(*types.Signature)))
		}
	}
}

// fields lists those of s that are selected on outer. They include the fields of
// an unexported embedded struct, which has no lines of its own.
func (w *walker) fields(name string, outer types.Type, s *types.Struct, seen map[*types.Struct]bool) {
	seen[s] = true
	for i := range s.NumFields() {
		f := s.Field(i)
		if selected, _, _ := types.LookupFieldOrMethod(outer, true, nil, f.Name()); f.Exported() && selected == f {
			w.emitf("type %s struct, %s", name, w.field(s, i))
		}
		if inner, ok := pointee(f.Type()).Underlying().(*types.Struct); ok && f.Embedded() && !f.Exported() && !seen[inner] {
			w.fields(name, outer, inner, seen)
		}
	}
}

// contract names all of an interface's methods in one line, so that a new one
// changes it. With an unexported method only we can implement it, and it may grow.
func (w *walker) contract(name string, t *types.Interface) {
	if !t.IsMethodSet() {
		w.emitf("type %s %s", name, w.spell(t))
		return
	}
	var names []string
	for f := range t.Methods() {
		if f.Exported() {
			names = append(names, f.Name())
			w.emitf("type %s interface, %s%s", name, f.Name(), w.signature(f.Signature()))
		}
	}
	if len(names) < t.NumMethods() {
		w.emitf("type %s interface, unexported methods", name)
	} else {
		w.emitf("type %s interface { %s }", name, strings.Join(names, ", "))
	}
}

func pointee(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}
