package info

import (
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// SettingsView says how to print the settings.
type SettingsView struct {
	Full            bool
	CommentDefaults bool
	Filter          string // a part of the names to show
}

// Show returns the text for cfg, which was loaded with opts.
func (v SettingsView) Show(cfg *config.Config, opts ucp.Options) (string, error) {
	var all, defaults strings.Builder
	if err := cfg.Print(&all, v.Full); err != nil {
		return "", err
	}
	if v.CommentDefaults {
		opts.Config = config.Options{Environ: []string{}, Files: []string{}}
		pristine, err := ucp.LoadConfig(opts)
		if err == nil {
			err = pristine.Print(&defaults, false)
		}
		if err != nil {
			return "", err
		}
	}
	return v.narrow(all.String(), slices.Collect(strings.Lines(defaults.String()))), nil
}

// narrow takes a key's help to be the comments between it and the blank line before.
func (v SettingsView) narrow(all string, defaults []string) string {
	var text, help strings.Builder
	for line := range strings.Lines(all) {
		switch name, _, _ := strings.Cut(line, "="); {
		case line == "\n" && v.Filter != "":
			help.Reset()
			help.WriteString(line)
		case line == "\n" || line[0] == '#':
			help.WriteString(line)
		case strings.Contains(name, strings.ToUpper(v.Filter)):
			if slices.Contains(defaults, line) {
				line = "# " + line
			}
			text.WriteString(help.String() + line)
			help.Reset()
		}
	}
	if v.Filter == "" {
		text.WriteString(help.String())
	}
	return text.String()
}
