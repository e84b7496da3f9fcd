// Package config reads settings under UCX's names and in UCX's syntax.
//
// Code declares its keys in a [Table] beside the place that uses them. [Load]
// gathers values from ucx.conf files, the environment and the program, checks
// every one, and returns an immutable [Config] from which a [Key] reads its
// value. docs/configuration.md describes the syntax and the precedence, and
// docs/settings.md lists the keys.
package config

import (
	"fmt"
	"slices"
	"strings"
)

const namePrefix = "UCX_"

// A Table is a group of keys that share a prefix. It inherits its parent's
// keys under its own prefix. Build tables while the package initialises, and
// leave them unchanged afterwards.
type Table struct {
	prefix   string // such as "UCX_RC_"
	title    string
	parent   *Table
	fields   []*field
	defaults map[*field]string // of inherited keys
}

// NewTable returns a table whose keys are named UCX_<prefix>_<name>, or
// UCX_<name> if prefix is empty. The title heads the table in [Config.Print],
// followed by the word "configuration". The parent may be nil.
func NewTable(prefix, title string, parent *Table) *Table {
	if prefix != "" {
		prefix = strings.TrimSuffix(prefix, "_") + "_"
	}
	return &Table{prefix: namePrefix + prefix, title: title, parent: parent, defaults: map[*field]string{}}
}

// field is a declared key, without its Go type.
type field struct {
	owner                   *Table
	name, def, help, syntax string
	local                   bool
	canonical               func(text string) (string, error)
}

// A view is a field as one table sees it.
type view struct {
	*field
	table *Table
}

// views returns the table's inherited keys, then its own.
func (t *Table) views() []view {
	var views []view
	if t.parent != nil {
		for _, v := range t.parent.views() {
			if !v.local && !t.declares(v.name) {
				views = append(views, view{v.field, t})
			}
		}
	}
	for _, f := range t.fields {
		views = append(views, view{f, t})
	}
	return views
}

func (t *Table) declares(name string) bool {
	return slices.ContainsFunc(t.fields, func(f *field) bool { return f.name == name })
}

func (v view) fullName() string { return v.table.prefix + v.name }

// names returns the names that set v, the most specific first.
func (v view) names() []string {
	var names []string
	for t := v.table; t != v.owner.parent; t = t.parent {
		names = append(names, t.prefix+v.name)
	}
	return slices.Compact(names)
}

func (v view) defaultText() string {
	for t := v.table; t != v.owner; t = t.parent {
		if def, ok := t.defaults[v.field]; ok {
			return def
		}
	}
	return v.def
}

func (v view) mustAccept(def string) {
	if _, err := v.canonical(def); err != nil {
		panic(fmt.Sprintf("config: default %q of %s: %v", def, v.fullName(), err))
	}
}

// A Key reads one setting from a [Config].
type Key[T any] struct {
	view  view
	parse func(string) (T, error)
}

// Declare adds a key to t, which t's descendants inherit. The default is
// written as a user would write it. Declare panics if the default is not valid
// or t already has the name.
func Declare[T any](t *Table, name, def string, typ Type[T], help string) Key[T] {
	if t.declares(name) {
		panic("config: " + t.prefix + name + " is declared twice")
	}
	v := view{&field{owner: t, name: name, def: def, help: help, syntax: typ.Syntax, canonical: typ.canonical}, t}
	v.mustAccept(def)
	t.fields = append(t.fields, v.field)
	return Key[T]{v, typ.Parse}
}

// DeclareLocal is [Declare] for a key that t's descendants do not inherit.
func DeclareLocal[T any](t *Table, name, def string, typ Type[T], help string) Key[T] {
	k := Declare(t, name, def, typ, help)
	k.view.local = true
	return k
}

// Via returns the key as child sees it: child's name for it beats its
// parent's, and so on up. Via panics if child does not inherit the key.
func (k Key[T]) Via(child *Table) Key[T] {
	v := view{k.view.field, child}
	if !slices.Contains(child.views(), v) {
		panic("config: table " + child.prefix + " does not inherit " + k.Name())
	}
	return Key[T]{v, k.parse}
}

// Override changes the key's default for child and its descendants, and
// returns k.Via(child). A value set under any of the key's names still wins.
// Like [Declare], it belongs to package initialisation.
func (k Key[T]) Override(child *Table, def string) Key[T] {
	k = k.Via(child)
	if child == k.view.owner {
		panic("config: a table cannot override its own key " + k.Name())
	}
	k.view.mustAccept(def)
	child.defaults[k.view.field] = def
	return k
}

// Name returns the key's full name, such as UCX_RC_VERBS_SL.
func (k Key[T]) Name() string { return k.view.fullName() }

// Get returns the key's value, or its default if c is nil. The caller owns the
// result, which is parsed anew: keep Get off the data path. Get panics if the
// key's table was not given to [Load], itself or through a descendant.
func (k Key[T]) Get(c *Config) T {
	value, _ := k.parse(c.lookup(k.view).text) // Load or Declare has checked it
	return value
}

// Source returns where the key's value came from.
func (k Key[T]) Source(c *Config) Source { return c.lookup(k.view).source }
