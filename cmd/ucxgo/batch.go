package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRuns bounds what batch files multiply out to.
const maxRuns = 100_000

// expand returns a run for each way to take one line of every batch file. A line has a name,
// and then flags that change what the command line and the files before it have set.
func expand(base trial, files []string) ([]trial, error) {
	runs := []trial{base}
	for _, file := range files {
		text, err := readText(file)
		if err != nil {
			return nil, err
		}
		var longer []trial
		for _, run := range runs {
			for number, line := range strings.Split(text, "\n") {
				words := strings.Fields(line)
				if len(words) == 0 || strings.HasPrefix(words[0], "#") {
					continue
				}
				next, err := run.with(words, fmt.Sprint(file, ":", number+1))
				if err != nil {
					return nil, err
				}
				if longer = append(longer, next); len(longer) > maxRuns {
					return nil, fmt.Errorf("the batch files make more than %d runs", maxRuns)
				}
			}
		}
		if runs = longer; len(runs) == 0 {
			return nil, fmt.Errorf("%s has no test; each line is a name and then flags", file)
		}
	}
	return runs, nil
}

func readText(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return string(data), err
}

// with returns the run that a line of a batch file makes of t.
func (t *trial) with(words []string, place string) (trial, error) {
	t = new(*t)
	t.names, t.places = append(slices.Clip(t.names), words[0]), append(slices.Clip(t.places), place)
	flags := pflag.NewFlagSet(place, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	t.define(flags)
	err := flags.Parse(words[1:])
	switch {
	case strings.HasPrefix(words[0], "-"):
		err = errors.New("a line starts with a name for its test")
	case err == nil && flags.NArg() > 0 && !strings.HasPrefix(flags.Arg(0), "#"):
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err != nil {
		return trial{}, fmt.Errorf("%s: %w", place, err)
	}
	return *t, nil
}
