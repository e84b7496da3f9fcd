// Package child runs a test binary again as a second process, for the tests that
// stop, kill or confine a peer. The parent sends orders of type O and gets answers
// of type A, as JSON on the child's standard input and output.
package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const variable = "UCXGO_TEST_CHILD"

// Running reports whether [Start] started this process.
func Running() bool { return os.Getenv(variable) != "" }

// Serve answers the parent's orders, one by one, until it has no more.
func Serve[O, A any](obey func(O) (A, error)) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var order O
		if err := in.Decode(&order); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer, err := obey(order)
		if err == nil {
			err = out.Encode(answer)
		}
		if err != nil {
			return err
		}
	}
}

// Main is the first call of a TestMain. In a child it runs serve and exits.
func Main(serve func() error) {
	if !Running() {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "child:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
