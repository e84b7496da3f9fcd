package config

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
)

// The keys that loading itself obeys.
var (
	ownTable   = NewTable("", "Settings", nil)
	warnUnused = Declare(ownTable, "WARN_UNUSED_ENV_VARS", "y", Bool(),
		"Warn about unknown names in the environment and in ucx.conf files.")
)

// Options says where [Load] finds values. The zero value reads what UCX reads.
type Options struct {
	// Environ holds NAME=value entries. Nil means the process's environment.
	Environ []string
	// Prefix "APP" makes APP_UCX_* names beat the plain UCX_* ones.
	Prefix string
	// Files must all exist, and later ones win. Nil means the ucx.conf files on
	// UCX's search path, found through Environ; an empty slice means none.
	Files []string
	// Settings are the program's own, applied in order.
	Settings []Setting
}

// A Config holds a checked value for every key of the tables that it was
// loaded with. It is immutable, and safe for use from any goroutine.
type Config struct {
	tables   []*Table // parents first
	values   map[view]assignment
	warnings []string
	ignored  []string
}

// Load reads the settings for tables and their ancestors. Its error wraps
// [ucs.ErrInvalid] and lists every bad value, even one that another overrides.
func Load(opts Options, tables ...*Table) (*Config, error) {
	c := &Config{values: map[view]assignment{}}
	for _, t := range tables {
		c.addTable(t)
	}
	c.addTable(ownTable)
	var views []view
	for _, t := range c.tables {
		views = append(views, t.views()...)
	}

	all, gatherErr := c.gather(opts)
	declared := map[string][]view{}
	for _, v := range views {
		declared[v.fullName()] = append(declared[v.fullName()], v)
	}
	all = c.clamp(translate(c.forgive(all, declared), declared), declared)
	unknown, checkErr := c.check(all, declared)
	if err := errors.Join(gatherErr, checkErr); err != nil {
		return nil, err
	}
	for _, v := range views {
		c.values[v] = c.resolve(v, all)
	}
	if warnUnused.Get(c) {
		c.warnings = append(c.warnings, unknown...)
	}
	return c, nil
}

// Warnings returns what the user should be told, each thing once: unknown
// names, unreadable files, amounts that were out of range, and attempts to change
// a locked key.
func (c *Config) Warnings() []string { return slices.Clone(c.warnings) }

// Ignored returns the real UCX keys that were set but have no effect here.
func (c *Config) Ignored() []string { return slices.Sorted(slices.Values(c.ignored)) }

func (c *Config) addTable(t *Table) {
	if t != nil && !slices.Contains(c.tables, t) {
		c.addTable(t.parent)
		c.tables = append(c.tables, t)
	}
}

func (c *Config) lookup(v view) assignment {
	if c == nil {
		return assignment{text: v.defaultText()}
	}
	a, ok := c.values[v]
	if !ok {
		panic("config: the table of " + v.fullName() + " was not given to Load")
	}
	return a
}

// gather returns every assignment: the files', the environment's, the program's.
func (c *Config) gather(opts Options) ([]assignment, error) {
	environ := opts.Environ
	if environ == nil {
		environ = os.Environ()
	}
	all, err := c.readFiles(opts.Files, environ)
	all = applyPrefix(append(all, fromEnviron(environ)...), opts.Prefix)
	for _, s := range opts.Settings {
		all = append(all, s.assignments...)
		err = errors.Join(err, s.err)
	}
	return all, err
}

// check validates all, and returns a warning for each unknown name of the user's.
func (c *Config) check(all []assignment, declared map[string][]view) (unknown []string, err error) {
	var errs []error
	warned := map[string]bool{}
	for _, a := range all {
		switch {
		case declared[a.name] != nil:
			errs = append(errs, a.validate(declared[a.name]))
		case isUCXKey(a.name):
			c.ignored = appendNew(c.ignored, a.name)
		case a.rank.fromProgram():
			errs = append(errs, fmt.Errorf("%w: %s", ucs.ErrInvalid, a.describeUnknown(declared)))
		case !warned[a.name]:
			warned[a.name] = true
			unknown = append(unknown, a.describeUnknown(declared))
		}
	}
	return unknown, errors.Join(errs...)
}

func (a assignment) validate(views []view) error {
	for _, v := range views {
		if _, err := v.canonical(a.text); err != nil {
			return fmt.Errorf("%w: %s=%q (from %s): %w; expected %s", ucs.ErrInvalid, a.name, a.text, a.source, err, v.syntax)
		}
	}
	return nil
}

// resolve picks v's value: the first lock, or else the highest rank, then the
// most specific name, then the latest assignment.
func (c *Config) resolve(v view, all []assignment) assignment {
	names := v.names()
	var rivals []assignment
	for _, a := range all {
		if slices.Contains(names, a.name) {
			rivals = append(rivals, a)
		}
	}
	best := assignment{text: v.defaultText()}
	for i, a := range rivals {
		if a.rank == rankLocked {
			c.warnLocked(v, rivals, i)
			return a
		}
		if a.rank > best.rank || a.rank == best.rank && slices.Index(names, a.name) <= slices.Index(names, best.name) {
			best = a
		}
	}
	return best
}

// warnLocked reports the rivals that the lock at index defeats, except the
// program's own earlier settings, which it simply replaces.
func (c *Config) warnLocked(v view, rivals []assignment, index int) {
	lock := rivals[index]
	for i, a := range rivals {
		if (i > index || !a.rank.fromProgram()) && v.spell(a) != v.spell(lock) {
			c.warnings = appendNew(c.warnings, fmt.Sprintf("%s=%q (from %s) does not change %s, which the program has locked to %q",
				a.name, a.text, a.source, lock.name, lock.text))
		}
	}
}

// spell returns a checked assignment's value in canonical form.
func (v view) spell(a assignment) string {
	text, _ := v.canonical(a.text)
	return text
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}
