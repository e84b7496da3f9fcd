package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

const recordHeader = "# What ucxgo promises, one feature a line; see docs/installing.md. make api writes this file.\n"

var (
	errBreak      = errors.New("the API is broken")
	errUnrecorded = errors.New("the API has grown")
)

// mode says which differences go into the record. The others are errors.
type mode struct{ write, allowBreaks bool }

// reconcile compares features with the record in file.
func reconcile(file string, features []string, m mode) error {
	features = sortedSet(features)
	// Without -break a missing record is an error, or deleting it would hide a break.
	text, err := os.ReadFile(file)
	if err != nil && (!m.allowBreaks || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	recorded := sortedSet(slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return line == "" || line[0] == '#'
	}))
	removed, added := missing("- ", recorded, features), missing("+ ", features, recorded)
	switch {
	case removed != "" && !m.allowBreaks:
		return fmt.Errorf("%w:\n%s%sRestore the lines marked -. An interface grows by a second, optional interface.\n"+
			"To break the promise on purpose, run make api API_FLAGS=-break", errBreak, removed, added)
	case m.write:
		return os.WriteFile(file, []byte(recordHeader+strings.Join(features, "\n")+"\n"), 0o666)
	case added != "":
		return fmt.Errorf("%w:\n%sTo promise these for good, run make api and commit %s", errUnrecorded, added, file)
	}
	return nil
}

func sortedSet(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }

// missing marks each of lines that the sorted list lacks.
func missing(mark string, lines, sorted []string) string {
	var text strings.Builder
	for _, line := range lines {
		if _, found := slices.BinarySearch(sorted, line); !found {
			text.WriteString(mark + line + "\n")
		}
	}
	return text.String()
}
