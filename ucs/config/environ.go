package config

import (
	"slices"
	"strings"
)

func fromEnviron(environ []string) []assignment {
	var exact, otherCase []assignment
	for _, entry := range environ {
		typed, value, ok := strings.Cut(entry, "=")
		name := strings.ToUpper(strings.TrimSpace(typed))
		if !ok || !strings.HasPrefix(name, namePrefix) && !strings.Contains(name, "_"+namePrefix) {
			continue
		}
		if typed == configDirVariable {
			continue // searchPath has used it
		}
		a := assignment{name, unquote(value), rankUser, Source{"environment variable " + typed}}
		if name == typed {
			exact = append(exact, a)
		} else {
			otherCase = append(otherCase, a)
		}
	}
	return append(otherCase, exact...) // the spelling that UCX reads wins
}

// applyPrefix raises the assignments that carry the program's prefix, and drops
// those that carry another program's.
func applyPrefix(all []assignment, prefix string) []assignment {
	prefix = strings.TrimSuffix(strings.ToUpper(prefix), "_") + "_"
	var kept []assignment
	for _, a := range all {
		if prefix != "_" && strings.HasPrefix(a.name, prefix+namePrefix) {
			a.name, a.rank = a.name[len(prefix):], rankPrefixed
		} else if !strings.HasPrefix(a.name, namePrefix) && strings.Contains(a.name, "_"+namePrefix) {
			continue
		}
		kept = append(kept, a)
	}
	return kept
}

func getenv(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
