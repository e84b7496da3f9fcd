package main

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func defineMock(flags *pflag.FlagSet, file *string) {
	flags.StringVar(file, "mock", "", "use only the RDMA devices of this host description `file`, on a software fabric")
}

// machine is the real one, or a host of a mock fabric.
type machine struct {
	fabric *ibmock.Fabric
	host   *ibmock.Host
}

// onMachine calls use with the host of a --mock file, or with the real machine if
// there is none. What use leaves open on a mock is an error.
func onMachine(file string, use func(machine) error) error {
	if file == "" {
		return use(machine{})
	}
	description, err := ibmock.LoadHost(file)
	if err != nil {
		return err
	}
	m := machine{fabric: ibmock.NewFabric(ibmock.Options{})}
	if m.host, err = m.fabric.AddHost(description); err == nil {
		err = use(m)
	}
	return errors.Join(err, m.fabric.Close())
}

func (m machine) devices() verbs.Provider {
	if m.host == nil {
		return ib.Machine()
	}
	return m.host
}

func (m machine) options(o ucp.Options) ucp.Options {
	if m.host != nil {
		o.Transports = []uct.Transport{withAllSettings{ucp.RDMATransport(m.host)}}
	}
	return o
}

// withAllSettings is a transport that goes without the other built-in ones, as a mock's does.
// It has their keys too, so that the settings of a real host do not count as misspelt.
type withAllSettings struct{ uct.Transport }

func (withAllSettings) Settings() (tables []*config.Table) {
	for _, t := range ucp.DefaultTransports() {
		tables = append(tables, t.Settings()...)
	}
	return tables
}

// twin adds a second host like a mock machine.
func (m machine) twin() (machine, error) {
	host, err := m.fabric.AddPeer(m.host.Description())
	return machine{m.fabric, host}, err
}
