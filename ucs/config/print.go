package config

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Print writes a NAME=value line for each key, as ucx_info -c does: values in
// canonical form, and inherited keys under their most specific names only.
// With full, comments add help, syntax, inheritance and source. Either form is
// a valid ucx.conf.
func (c *Config) Print(w io.Writer, full bool) error {
	var b strings.Builder
	if full {
		b.WriteString("# UCX library configuration file\n# Uncomment to modify values\n")
	}
	for _, t := range c.tables {
		views := t.views()
		if slices.ContainsFunc(c.tables, func(child *Table) bool { return child.parent == t }) {
			views = slices.DeleteFunc(views, c.isInherited)
		}
		if full && len(views) > 0 {
			fmt.Fprintf(&b, "\n#\n# %s configuration\n#\n\n", strings.TrimSuffix(t.title, " configuration"))
		}
		for _, v := range views {
			line := v.fullName() + "=" + quoteForFile(v.spell(c.values[v])) + "\n"
			if full {
				line = c.describe(v) + line + "\n"
			}
			b.WriteString(line)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// isInherited reports whether a loaded table has v under a more specific name.
func (c *Config) isInherited(v view) bool {
	return slices.ContainsFunc(c.tables, func(child *Table) bool {
		_, ok := c.values[view{v.field, child}]
		return ok && child.parent == v.table
	})
}

func (c *Config) describe(v view) string {
	var b strings.Builder
	b.WriteString("#\n")
	for line := range strings.SplitSeq(strings.TrimSpace(v.help), "\n") {
		b.WriteString("# " + line + "\n")
	}
	fmt.Fprintf(&b, "# \n#\n# syntax:    %s\n", v.syntax)
	if inherited := v.names()[1:]; len(inherited) > 0 {
		fmt.Fprintf(&b, "# inherits:  %s\n", strings.Join(inherited, ", "))
	}
	fmt.Fprintf(&b, "# source:    %s\n#\n", c.values[v].source)
	return b.String()
}

// quoteForFile protects a value of which a part would be read as a comment.
func quoteForFile(value string) string {
	switch {
	case !trailingComment.MatchString(value) && !strings.HasSuffix(value, ";"):
		return value
	case strings.Contains(value, `"`):
		return "'" + value + "'"
	}
	return `"` + value + `"`
}
