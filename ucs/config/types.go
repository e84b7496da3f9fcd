package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Type says how a key's value is written. Fill one in for a type of your own.
type Type[T any] struct {
	// Syntax completes the sentence "expected ...", in errors and help.
	Syntax string
	// Parse gets the text without the spaces and quotes around it. It must be a
	// pure function. Its error need only say what is wrong: [Load] adds the key,
	// value, source and syntax.
	Parse func(text string) (T, error)
	// Format returns the canonical spelling, which Parse must accept.
	Format func(value T) string
}

func (t Type[T]) canonical(text string) (string, error) {
	value, err := t.Parse(text)
	if err != nil {
		return "", err
	}
	return t.Format(value), nil
}

var errNoSuchChoice = errors.New("not one of the choices")

// String is any text.
func String() Type[string] {
	return Type[string]{
		Syntax: "string",
		Parse:  func(s string) (string, error) { return s, nil },
		Format: func(s string) string { return s },
	}
}

// Enum is one of names, in any case. The value is spelled as in names.
func Enum(names ...string) Type[string] {
	names = slices.Clone(names)
	t := String()
	t.Syntax = "[" + strings.Join(names, "|") + "]"
	t.Parse = func(s string) (string, error) {
		for _, name := range names {
			if strings.EqualFold(name, s) {
				return name, nil
			}
		}
		return "", errNoSuchChoice
	}
	return t
}

// Bool is y, yes, on, true or 1, or their opposites, in any case.
func Bool() Type[bool] {
	return Type[bool]{Syntax: "<y|n>", Parse: parseBool, Format: formatBool}
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "y", "yes", "on", "true", "1":
		return true, nil
	case "n", "no", "off", "false", "0":
		return false, nil
	}
	return false, errNoSuchChoice
}

func formatBool(b bool) string {
	if b {
		return "y"
	}
	return "n"
}

// Auto is the value of an [OrAuto] key. Value is zero if Auto is set.
type Auto[T any] struct {
	Auto  bool
	Value T
}

// OrAuto is a value of typ, or the word auto.
func OrAuto[T any](typ Type[T]) Type[Auto[T]] {
	return Type[Auto[T]]{
		Syntax: typ.Syntax + `, or "auto"`,
		Parse: func(s string) (Auto[T], error) {
			if strings.EqualFold(s, "auto") {
				return Auto[T]{Auto: true}, nil
			}
			value, err := typ.Parse(s)
			return Auto[T]{Value: value}, err
		},
		Format: func(a Auto[T]) string {
			if a.Auto {
				return "auto"
			}
			return typ.Format(a.Value)
		},
	}
}

// List is any number of values of typ, separated by commas. Blank items, and
// spaces and quotes around an item, are dropped.
func List[T any](typ Type[T]) Type[[]T] {
	return Type[[]T]{
		Syntax: "comma-separated list of: " + typ.Syntax,
		Parse: func(s string) (values []T, _ error) {
			for item := range strings.SplitSeq(s, ",") {
				if item = unquote(item); item == "" {
					continue
				}
				value, err := typ.Parse(item)
				if err != nil {
					return nil, fmt.Errorf("item %q: %w", item, err)
				}
				values = append(values, value)
			}
			return values, nil
		},
		Format: func(values []T) string {
			items := make([]string, len(values))
			for i, value := range values {
				items[i] = typ.Format(value)
			}
			return strings.Join(items, ",")
		},
	}
}
