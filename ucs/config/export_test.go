package config

import (
	"fmt"
	"slices"
	"strings"
)

// Reference describes the tables that c was loaded with, as Markdown.
func (c *Config) Reference() string {
	var b strings.Builder
	cell := strings.NewReplacer("\n", " ", "|", `\|`, "<", `\<`, "[", `\[`).Replace
	for _, t := range c.tables {
		views := slices.DeleteFunc(t.views(), func(v view) bool { return v.owner != t && t.defaults[v.field] == "" })
		if len(views) == 0 {
			continue
		}
		fmt.Fprintf(&b, "\n## %s\n\n", t.title)
		var heirs []string
		for _, child := range c.tables {
			if child.parent == t {
				heirs = append(heirs, "`"+child.prefix+"`")
			}
		}
		if heirs != nil {
			fmt.Fprintf(&b, "%s inherit these keys.\n\n", strings.Join(heirs, " and "))
		}
		b.WriteString("| Key | Default | Meaning | Syntax |\n|---|---|---|---|\n")
		for _, v := range views {
			def, help := "empty", v.help
			if text := v.defaultText(); text != "" {
				def = "`" + text + "`"
			}
			if v.local {
				help += " Not inherited."
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", v.fullName(), def, cell(help), cell(v.syntax))
		}
	}
	return b.String()
}
