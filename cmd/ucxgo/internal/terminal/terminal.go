// Package terminal prepares text for the user's screen.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Notef prints a line on standard error, whose failure cannot be reported.
func Notef(stderr io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(stderr, format+"\n", args...)
}

// Printable escapes what a terminal would act on, in text from a peer, a file or
// the environment.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(fmt.Sprintf("%q", r), "'"))
		}
	}
	return safe.String()
}

// PrintableLines is [Printable] for an error, whose further lines are indented and so cannot
// pass for a message of ours.
func PrintableLines(text string) string {
	const next = "\n  "
	lines := strings.Split(text, next)
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, next)
}
