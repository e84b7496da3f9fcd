package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/info"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// infoFlags holds the flags of that command.
type infoFlags struct {
	settings, devices, endpoint, version bool
	job, snapshot, asJSON                bool

	view                  info.SettingsView
	transport, peer, mock string
	ucx                   ucxInfo
}

func defineInfo(flags *pflag.FlagSet) action {
	i := new(infoFlags)
	flags.BoolVarP(&i.settings, "config", "c", false, "print the settings")
	flags.BoolVarP(&i.view.Full, "full", "f", false, "print the settings with help, inheritance and each value's source")
	flags.BoolVarP(&i.view.CommentDefaults, "comment-defaults", "C", false, "print the settings, and those at their defaults as comments")
	flags.StringVarP(&i.view.Filter, "filter", "F", "", "print the settings whose names contain this `text`")
	flags.BoolVarP(&i.devices, "devices", "d", false, "print the transports, and why any were dropped")
	flags.StringVarP(&i.transport, "transport", "t", "", "keep -d to the transport or alias of this `name`")
	flags.BoolVarP(&i.endpoint, "endpoint", "e", false, "print how an endpoint's operations would travel")
	flags.StringVarP(&i.peer, "peer", "P", "self", "the `place` of -e's peer: self, intra (this host) or inter (another)")
	flags.BoolVarP(&i.version, "version", "v", false, "print the version")
	flags.BoolVar(&i.job, "job", false, "print this process's place in its job, and its share of the node")
	flags.BoolVar(&i.asJSON, "json", false, "print -d or --job as JSON")
	flags.BoolVar(&i.snapshot, "snapshot", false, "print the RDMA devices as a host description, for --mock and ibmock")
	defineMock(flags, &i.mock)
	i.ucx.define(flags)
	return func(_ string, stdout, stderr io.Writer) error {
		i.settings = i.settings || i.view != info.SettingsView{}
		i.devices = i.devices || i.ucx.resources
		if err := i.check(); err != nil {
			return usageError{err}
		}
		return onMachine(i.mock, func(m machine) error { return i.print(m, stdout, stderr) })
	}
}

func (i *infoFlags) check() error {
	text := i.settings || i.endpoint || i.version // these have no JSON
	switch {
	case i.ucx.refusal != nil:
		return i.ucx.refusal
	case i.job && (text || i.devices || i.snapshot):
		return errors.New("--job does not go with -c, -f, -d, -e, -v or --snapshot")
	case i.snapshot && (text || i.devices):
		return errors.New("--snapshot does not go with -c, -f, -d, -e or -v")
	case i.transport != "" && !i.devices:
		return errors.New("-t goes with -d")
	case i.peer != "self" && i.peer != "intra" && i.peer != "inter":
		return fmt.Errorf("-P must be self, intra or inter, not %.40q", i.peer)
	case i.job || i.snapshot:
	case i.asJSON && (text || !i.devices):
		return errors.New("--json goes with -d alone, or with --job")
	case !text && !i.devices:
		return errors.New("say what to show: -c for the settings, -d for the transports, -e for an endpoint, --job for the job")
	}
	return nil
}

func (i *infoFlags) print(m machine, stdout, stderr io.Writer) (err error) {
	opts := i.ucx.options(m)
	switch {
	case i.job:
		facts, err := info.ReadJob(opts)
		return show(facts, err, i.asJSON, stdout)
	case i.snapshot:
		return printSnapshot(m.devices(), stdout)
	case i.version:
		err = version("", stdout, stderr)
	}
	if i.devices || i.endpoint {
		stderr = io.Discard // a context logs the same warnings
	}
	if err == nil && i.settings {
		err = i.printSettings(opts, stdout, stderr)
	}
	if err == nil && i.devices {
		found, failure := info.ReadDevices(opts, i.transport)
		err, opts.Logger = show(found, failure, i.asJSON, stdout), zap.NewNop()
	}
	if err == nil && i.endpoint {
		err = i.printEndpoint(m, opts, stdout)
	}
	return err
}

// show prints facts, unless reading them has failed.
func show(facts fmt.Stringer, err error, asJSON bool, stdout io.Writer) error {
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(stdout, facts)
	}
	_, err = io.WriteString(stdout, facts.String())
	return err
}

// printEndpoint stands in for another host by leaving out the transports within this one.
func (i *infoFlags) printEndpoint(m machine, own ucp.Options, stdout io.Writer) (err error) {
	if i.peer == "inter" && m.host != nil {
		if m, err = m.twin(); err != nil {
			return err
		}
	}
	var peer *ucp.Options
	if i.peer != "self" {
		peer = new(i.ucx.options(m))
		peer.Logger = zap.NewNop()
	}
	if i.peer == "inter" {
		*peer = keepTransports(*peer, overNetwork())
	}
	text, err := info.Endpoint(own, peer)
	if err == nil {
		_, err = io.WriteString(stdout, text)
	}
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

func (i *infoFlags) printSettings(opts ucp.Options, stdout, stderr io.Writer) error {
	cfg, err := ucp.LoadConfig(opts)
	if err != nil {
		return err
	}
	for _, warning := range cfg.Warnings() {
		terminal.Notef(stderr, "ucxgo: warning: %s", warning)
	}
	text, err := i.view.Show(cfg, opts)
	if err == nil {
		_, err = io.WriteString(stdout, text)
	}
	return err
}
