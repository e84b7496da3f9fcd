package main

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// outputFeatures lists the fields of the command's JSON. They come from its types,
// since no one run prints them all.
func outputFeatures(m *module) (features []string, err error) {
	for _, root := range []struct{ command, pkg, name string }{
		{"info -d", "cmd/ucxgo/internal/info", "Devices"},
		{"info --job", "cmd/ucxgo/internal/info", "Job"},
		{"info --snapshot", "contrib/ibmock", "Description"},
	} {
		i := slices.IndexFunc(m.packages, func(p *types.Package) bool { return p.Path() == m.path+"/"+root.pkg })
		if i < 0 || m.packages[i].Scope().Lookup(root.name) == nil {
			return nil, fmt.Errorf("%s.%s, the output of %s, is gone; name its successor in outputFeatures", root.pkg, root.name, root.command)
		}
		features = append(features, jsonFields("json "+root.command+", ", m.packages[i].Scope().Lookup(root.name).Type(), "")...)
	}
	return features, nil
}

// jsonFields describes what encoding/json writes at path for a value of type t.
func jsonFields(path string, t types.Type, remark string) (lines []string) {
	if marshal, _, _ := types.LookupFieldOrMethod(t, true, nil, "MarshalText"); marshal != nil {
		return []string{path + " string" + remark}
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return jsonFields(path, t.Elem(), cmp.Or(remark, " or null"))
	case *types.Slice:
		return jsonFields(path+"[]", t.Elem(), remark)
	case *types.Struct:
		for i := range t.NumFields() {
			lines = append(lines, jsonMember(path, t.Field(i), reflect.StructTag(t.Tag(i)).Get("json"))...)
		}
		return lines
	case *types.Basic:
		kind := t.Name()
		if t.Info()&types.IsNumeric != 0 {
			kind = "number"
		}
		return []string{path + " " + kind + remark}
	default:
		return []string{path + " " + t.String() + remark}
	}
}

func jsonMember(path string, f *types.Var, tag string) []string {
	name, options, _ := strings.Cut(tag, ",")
	switch {
	case tag == "-" || !f.Exported() && !f.Embedded():
		return nil
	case f.Embedded() && name == "":
		return jsonFields(path, f.Type(), "")
	case options != "":
		options = ", " + options
	}
	return jsonFields(path+"."+cmp.Or(name, f.Name()), f.Type(), options)
}
