// Apicheck compares what ucxgo promises with the record in api.txt: the exported Go
// API, and the command's flags, settings and output. Run it from the top of the
// repository, as make test-api and make api do.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
)

const recordFile = "api.txt"

func main() {
	var m mode
	flag.BoolVar(&m.write, "write", false, "record additions")
	flag.BoolVar(&m.allowBreaks, "break", false, "with -write, record removed and changed lines too")
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func run(m mode) error {
	if flag.NArg() > 0 || m.allowBreaks && !m.write {
		return errors.New("usage: apicheck [-write [-break]]")
	}
	mod, err := load(".")
	if err != nil {
		return err
	}
	output, err := outputFeatures(mod)
	if err != nil {
		return err
	}
	command, err := commandFeatures("./cmd/ucxgo")
	if err != nil {
		return err
	}
	return reconcile(recordFile, slices.Concat(goFeatures(mod), output, command), m)
}
