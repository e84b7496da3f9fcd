package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/info"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func defineInfo(flags *pflag.FlagSet) action {
	settings := flags.BoolP("config", "c", false, "print the settings")
	full := flags.BoolP("full", "f", false, "print the settings with help, inheritance and each value's source")
	devices := flags.BoolP("devices", "d", false, "print the transports, and why any were dropped")
	showJob := flags.Bool("job", false, "print this process's place in its job, and its share of the node")
	asJSON := flags.Bool("json", false, "print -d or --job as JSON")
	snapshot := flags.Bool("snapshot", false, "print the RDMA devices as a host description, for --mock and ibmock")
	var mock string
	defineMock(flags, &mock)
	return func(_ string, stdout, stderr io.Writer) error {
		showSettings := *settings || *full
		switch {
		case *showJob && (showSettings || *devices || *snapshot):
			return usageError{errors.New("--job does not go with -c, -f, -d or --snapshot")}
		case *showJob:
			return onMachine(mock, func(m machine) error { return show(info.ReadJob, m, *asJSON, stdout) })
		case *snapshot && (showSettings || *devices):
			return usageError{errors.New("--snapshot does not go with -c, -f or -d")}
		case *snapshot:
			return onMachine(mock, func(m machine) error { return printSnapshot(m.devices(), stdout) })
		case *asJSON && (showSettings || !*devices):
			return usageError{errors.New("--json goes with -d alone, or with --job")}
		case !showSettings && !*devices:
			return usageError{errors.New("say what to show: -c for the settings, -d for the transports, --job for the job")}
		}
		if *devices {
			stderr = io.Discard // the survey logs the same warnings
		}
		return onMachine(mock, func(m machine) (err error) {
			if showSettings {
				err = printSettings(m.options(ucp.Options{}), *full, stdout, stderr)
			}
			if err == nil && *devices {
				err = show(info.ReadDevices, m, *asJSON, stdout)
			}
			return err
		})
	}
}

func show[T fmt.Stringer](read func(ucp.Options) (T, error), m machine, asJSON bool, stdout io.Writer) error {
	facts, err := read(m.options(ucp.Options{}))
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(stdout, facts)
	}
	_, err = io.WriteString(stdout, facts.String())
	return err
}

func printSnapshot(devices verbs.Provider, stdout io.Writer) error {
	about := ""
	if _, err := devices.Devices(); err != nil {
		// With adapters that we cannot reach, a description without them would mislead.
		if present, _ := devices.Sysfs().List("/sys/class/infiniband"); len(present) == 0 {
			devices, about = deviceless{devices}, err.Error()
		}
	}
	description, err := ibmock.Snapshot(devices)
	if err != nil {
		return err
	}
	description.About = about
	return printJSON(stdout, description)
}

// deviceless is a machine that has no RDMA device to list.
type deviceless struct{ verbs.Provider }

func (deviceless) Devices() ([]string, error) { return nil, nil }

func printJSON[T any](stdout io.Writer, value T) error {
	encoder := json.NewEncoder(stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printSettings(opts ucp.Options, full bool, stdout, stderr io.Writer) error {
	cfg, err := ucp.LoadConfig(opts)
	if err != nil {
		return err
	}
	for _, warning := range cfg.Warnings() {
		terminal.Notef(stderr, "ucxgo: warning: %s", warning)
	}
	return cfg.Print(stdout, full)
}
