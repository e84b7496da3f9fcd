package main

import (
	"fmt"
	"go/types"
	"iter"
	"strings"
)

// spell writes a type without what a caller cannot tell: the names of parameters
// and of aliases. It queues each type of the module that it names.
func (w *walker) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].String() // byte is uint8
	case *types.Named:
		return w.reference(t.Origin().Obj()) + bracketed(each(t.TypeArgs().Types(), w.spell))
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Pointer:
		return "*" + w.spell(t.Elem())
	case *types.Slice:
		return "[]" + w.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), w.spell(t.Elem()))
	case *types.Map:
		return "map[" + w.spell(t.Key()) + "]" + w.spell(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + w.spell(t.Elem())
	case *types.Signature:
		return "func" + w.signature(t)
	case *types.Struct:
		var fields []string
		for i := range t.NumFields() {
			fields = append(fields, w.field(t, i))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		parts := each(t.Methods(), func(f *types.Func) string { return f.Name() + w.signature(f.Signature()) })
		if !t.IsMethodSet() {
			parts = append(parts, each(t.EmbeddedTypes(), w.spell)...)
		}
		return "interface{" + strings.Join(parts, "; ") + "}"
	case *types.Union:
		return strings.Join(each(t.Terms(), func(term *types.Term) string {
			if term.Tilde() {
				return "~" + w.spell(term.Type())
			}
			return w.spell(term.Type())
		}), " | ")
	}
	panic(fmt.Sprintf("cannot spell a %T", t))
}

func (w *walker) reference(name *types.TypeName) string {
	if name.Pkg() == nil { // error, comparable
		return name.Name()
	}
	pkg, ours := w.module.name(name.Pkg())
	if ours {
		w.reach(name)
	}
	if name.Pkg() == w.pkg {
		return name.Name()
	}
	return pkg + "." + name.Name()
}

func (w *walker) field(s *types.Struct, i int) string {
	f := s.Field(i)
	text := f.Name() + " " + w.spell(f.Type())
	if f.Embedded() {
		text = "embedded " + text
	}
	if tag := s.Tag(i); tag != "" {
		text += fmt.Sprintf(" %#q", tag)
	}
	return text
}

func (w *walker) signature(s *types.Signature) string {
	spell := func(v *types.Var) string { return w.spell(v.Type()) }
	params, results := each(s.Params().Variables(), spell), each(s.Results().Variables(), spell)
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (w *walker) typeParams(list *types.TypeParamList) string {
	return bracketed(each(list.TypeParams(), func(p *types.TypeParam) string { return w.spell(p) + " " + w.spell(p.Constraint()) }))
}

func bracketed(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func each[T any](items iter.Seq[T], spell func(T) string) (list []string) {
	for item := range items {
		list = append(list, spell(item))
	}
	return list
}
