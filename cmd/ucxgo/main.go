// Ucxgo shows what ucxgo finds on this machine, and measures its speed. Its
// flags follow ucx_info and ucx_perftest; "ucxgo help" lists them.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// A command is a word after "ucxgo".
type command struct {
	name, operand, summary string
	details                string // follows the flags in help
	// define declares the flags, and returns the action that reads them.
	define func(*pflag.FlagSet) action
}

// An action gets the command's operand, or "" if there is none.
type action func(operand string, stdout, stderr io.Writer) error

func commands() []command {
	return []command{
		{name: "info", summary: "Show the settings, transports and devices", define: defineInfo},
		{
			name: "perftest", operand: "HOST", summary: "Measure latency and bandwidth",
			details: perftestDetails(), define: definePerftest,
		},
		{name: "doctor", summary: "Check the settings and devices, and try each transport", define: defineDoctor},
		{name: "version", summary: "Print the version", define: func(*pflag.FlagSet) action { return version }},
		{name: "help", operand: "COMMAND", summary: "Describe a command", define: func(*pflag.FlagSet) action { return help }},
	}
}

// usageError is a mistake on the command line.
type usageError struct{ error }

// errReported is a failure that another process shows to the user.
var errReported = errors.New("already reported")

func main() {
	err := run(os.Args[1:], os.Stdout, os.Stderr)
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "ucxgo:", err)
	}
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

func run(args []string, stdout, stderr io.Writer) error {
	if len(args) == 0 {
		args = []string{""}
	}
	cmd, err := find(args[0])
	if err != nil {
		return err
	}
	flags, act := cmd.flags()
	err = flags.Parse(args[1:])
	operands := 0
	if cmd.operand != "" {
		operands = 1
	}
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return help(cmd.name, stdout, stderr)
	case err != nil:
		err = usageError{err}
	case flags.NArg() > operands:
		err = usageError{fmt.Errorf("unexpected argument %q", flags.Arg(operands))}
	default:
		err = act(flags.Arg(0), stdout, stderr)
	}
	if errors.As(err, new(usageError)) && cmd.name != "help" {
		return fmt.Errorf("%w (see \"ucxgo help %s\")", err, cmd.name)
	}
	return err
}

func find(name string) (command, error) {
	switch name {
	case "-h", "--help":
		name = "help"
	case "-v", "--version":
		name = "version"
	}
	var names []string
	for _, cmd := range commands() {
		if cmd.name == name {
			return cmd, nil
		}
		names = append(names, cmd.name)
	}
	problem := fmt.Sprintf("unknown command %q", name)
	if name == "" {
		problem = "no command given"
	}
	return command{}, usageError{fmt.Errorf("%s; the commands are %s", problem, strings.Join(names, ", "))}
}

func (c *command) flags() (*pflag.FlagSet, action) {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	return flags, c.define(flags)
}
