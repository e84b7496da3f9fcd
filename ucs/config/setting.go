package config

import (
	"fmt"
	"strings"

	"github.com/ucxgo/ucxgo/ucs"
)

// A rank orders the sources of values. A higher one wins under any name.
type rank int

const (
	rankDefault  rank = iota
	rankSoft          // Soft
	rankUser          // UCX_* in files and the environment
	rankPrefixed      // APP_UCX_* in files and the environment
	rankFirm          // Firm and OptionString
	rankLocked        // Locked
)

func (r rank) fromProgram() bool { return r == rankSoft || r >= rankFirm }

// A Source says where a value came from. The zero Source is the default.
type Source struct{ where string }

// IsDefault reports whether nothing set the key.
func (s Source) IsDefault() bool { return s.where == "" }

// String names the variable, the file and line, the setter or the option string.
func (s Source) String() string {
	if s.IsDefault() {
		return "default"
	}
	return s.where
}

// An assignment is one attempt to set a name.
type assignment struct {
	name   string // upper case, without the program's prefix
	text   string
	rank   rank
	source Source
}

// A Setting is a program's own choice for one or more keys. Keys are written
// with or without UCX_, in any case. [Load] reports what is wrong with it.
type Setting struct {
	assignments []assignment
	err         error
}

// Soft sets a key unless a file, the environment or a stronger setting does,
// under any of the key's names.
func Soft(key, value string) Setting { return set(rankSoft, "soft", key, value) }

// Firm sets a key whatever the files and the environment say. A later firm
// setting of the same name, or one of a more specific name, changes it.
func Firm(key, value string) Setting { return set(rankFirm, "firm", key, value) }

// Locked sets a key for good: no other source changes it, not even under a
// more specific name. Such an attempt shows in [Config.Warnings].
func Locked(key, value string) Setting { return set(rankLocked, "locked", key, value) }

func set(r rank, kind, key, value string) Setting {
	name := programName(key)
	source := Source{"the program's " + kind + " setting of " + name}
	return Setting{assignments: []assignment{{name, unquote(value), r, source}}}
}

func programName(key string) string {
	return namePrefix + strings.TrimPrefix(strings.ToUpper(unquote(key)), namePrefix)
}

// OptionString sets each key of "K=V,K=V" as [Firm] does. An item without "="
// continues the value before it, so "TLS=rc,tcp" is one setting.
func OptionString(options string) Setting {
	var pairs []string
	for item := range strings.SplitSeq(unquote(options), ",") {
		last := len(pairs) - 1
		switch {
		case last >= 0 && endsInsideQuotes(pairs[last]):
			pairs[last] += "," + item
		case strings.TrimSpace(item) == "":
		case strings.Contains(item, "="):
			pairs = append(pairs, item)
		case last >= 0:
			pairs[last] += "," + item
		default:
			return Setting{err: fmt.Errorf("%w: option string %q: %q has no value; expected KEY=VALUE,KEY=VALUE",
				ucs.ErrInvalid, options, item)}
		}
	}
	var s Setting
	for _, pair := range pairs {
		if endsInsideQuotes(pair) {
			return Setting{err: fmt.Errorf("%w: option string %q: close the quote in %s", ucs.ErrInvalid, options, pair)}
		}
		key, value, _ := strings.Cut(unquote(pair), "=")
		name := programName(key)
		source := Source{fmt.Sprintf("%s in option string %q", name, options)}
		s.assignments = append(s.assignments, assignment{name, unquote(value), rankFirm, source})
	}
	return s
}

func endsInsideQuotes(pair string) bool {
	_, value, _ := strings.Cut(pair, "=")
	_, _, state := cutQuoted(strings.TrimSpace(value))
	return state == quoteOpen
}
