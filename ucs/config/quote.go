package config

import "strings"

type quoteState int

const (
	quoteNone quoteState = iota
	quoteOpen
	quoteClosed
)

// cutQuoted splits off the quoted text that s starts with. Word processors'
// curly quotes count too.
func cutQuoted(s string) (inside, rest string, state quoteState) {
	for _, q := range [][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}} {
		if after, ok := strings.CutPrefix(s, q[0]); ok {
			if inside, rest, ok = strings.Cut(after, q[1]); ok {
				return inside, rest, quoteClosed
			}
			return "", s, quoteOpen
		}
	}
	return "", s, quoteNone
}

// unquote drops the spaces around s, and a pair of quotes around all of it.
func unquote(s string) string {
	s = strings.TrimSpace(s)
	if inside, rest, state := cutQuoted(s); state == quoteClosed && rest == "" {
		return strings.TrimSpace(inside)
	}
	return s
}
