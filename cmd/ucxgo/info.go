package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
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
			return onMachine(mock, func(m machine) error { return printJob(m.options(ucp.Options{}), *asJSON, stdout) })
		case *snapshot && (showSettings || *devices):
			return usageError{errors.New("--snapshot does not go with -c, -f or -d")}
		case *snapshot:
			return onMachine(mock, func(m machine) error { return printSnapshot(m, stdout) })
		case *asJSON && (showSettings || !*devices):
			return usageError{errors.New("--json goes with -d alone, or with --job")}
		case !showSettings && !*devices:
			return usageError{errors.New("say what to show: -c for the settings, -d for the transports, --job for the job")}
		}
		if *devices {
			stderr = io.Discard // the survey logs the same warnings
		}
		return onMachine(mock, func(m machine) (err error) {
			opts := m.options(ucp.Options{})
			if showSettings {
				err = printSettings(opts, *full, stdout, stderr)
			}
			if err == nil && *devices {
				err = printDevices(opts, *asJSON, stdout)
			}
			return err
		})
	}
}

func printSnapshot(m machine, stdout io.Writer) error {
	description, err := ibmock.Snapshot(m.devices())
	if err != nil {
		return err
	}
	return printJSON(stdout, description)
}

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
		notef(stderr, "ucxgo: warning: %s", warning)
	}
	return cfg.Print(stdout, full)
}

// notef prints a line on standard error, whose failure cannot be reported.
func notef(stderr io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(stderr, format+"\n", args...)
}

// devices is the output of info -d. Its lists are never null.
type devices struct {
	Transports []transport `json:"transports"`
	Ports      []ib.Port   `json:"ports"`
	Dropped    []dropped   `json:"dropped"`
}

type transport struct {
	Name         string   `json:"name"`
	Device       string   `json:"device"`
	Capabilities []string `json:"capabilities"`
}

type dropped struct {
	Name   string `json:"name"`
	Device string `json:"device"`
	Reason string `json:"reason"`
}

func printDevices(opts ucp.Options, asJSON bool, stdout io.Writer) error {
	inventory, err := ucp.Survey(opts)
	if err != nil {
		return err
	}
	found := devices{Transports: []transport{}, Ports: ib.Ports(inventory.Resources, inventory.Dropped), Dropped: []dropped{}}
	for _, r := range inventory.Resources {
		found.Transports = append(found.Transports, transport{r.Name, r.Device, capabilities(&r.Caps)})
	}
	for _, d := range inventory.Dropped {
		found.Dropped = append(found.Dropped, dropped{d.Name, d.Device, fmt.Sprint(d.Reason)})
	}
	if asJSON {
		return printJSON(stdout, found)
	}
	_, err = io.WriteString(stdout, found.String())
	return err
}

func capabilities(c *uct.Caps) []string {
	names := []string{"messages"}
	add := func(name string, has bool) {
		if has {
			names = append(names, name)
		}
	}
	add("mapped", c.Mapped)
	add("put_get", c.Transfer.Max > 0)
	add("atomic32", c.Atomic32 != 0)
	add("atomic64", c.Atomic64 != 0)
	add("network", c.Network)
	return names
}

func (d devices) String() string {
	var text strings.Builder
	row := func(name, device, rest string) { fmt.Fprintf(&text, "  %-9s %-11s %s\n", name, device, rest) }
	text.WriteString("Transports:\n")
	for _, t := range d.Transports {
		row(t.Name, t.Device, strings.Join(t.Capabilities, ", "))
	}
	if len(d.Transports) == 0 {
		text.WriteString("  none is usable\n")
	}
	for i := range d.Ports {
		writePort(&text, &d.Ports[i])
	}
	if len(d.Dropped) > 0 {
		text.WriteString("Dropped:\n")
	}
	for _, t := range d.Dropped {
		row(t.Name, t.Device, t.Reason)
	}
	return text.String()
}
