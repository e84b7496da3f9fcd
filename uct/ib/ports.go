package ib

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Port is what the transport made of a port, as `ucxgo info -d --json` prints it.
// Its lists are never nil. Reasons and warnings are for people, and their wording
// may change.
type Port struct {
	Name   string `json:"name"` // such as "mlx5_0:1"
	Usable bool   `json:"usable"`
	Reason string `json:"reason"` // why it is not
	// The indexes are -1 unless the port is usable.
	GIDIndex  int `json:"gid_index"`
	PKeyIndex int `json:"pkey_index"`
	// GIDHash is the set by which the port's UD interfaces filter packets.
	GIDHash  []string `json:"gid_hash"`
	GIDs     []GID    `json:"gids"`
	Warnings []string `json:"warnings"`
}

// GID is an entry of a port's table that is not empty.
type GID struct {
	Index  int    `json:"index"`
	GID    string `json:"gid"`
	Type   string `json:"type"` // empty if unknown
	Netdev string `json:"netdev"`
	// Skipped entries are in neither the choice nor the hash. Reason says why, or
	// why an entry that is kept could not be chosen.
	Skipped bool   `json:"skipped"`
	Reason  string `json:"reason"`
}

// Ports describes the RDMA ports behind a list of resources and of what was
// dropped, such as ucp.Survey's. The devices may have been closed since.
func Ports(resources []uct.Resource, dropped []uct.Dropped) []Port {
	ports := []Port{}
	listed := func(name string) bool {
		return slices.ContainsFunc(ports, func(p Port) bool { return p.Name == name })
	}
	for _, r := range resources {
		if port := portOf(r); port != nil && !listed(port.Name) {
			p := describe(port.Name, port)
			p.Usable, p.GIDIndex, p.PKeyIndex = true, port.State().GID.Index, port.Views[0].PKeyIndex()
			ports = append(ports, p)
		}
	}
	for _, d := range dropped {
		if why, ok := errors.AsType[*portError](d.Reason); ok && !listed(d.Device) {
			p := describe(d.Device, why.port)
			p.Reason = why.Error()
			ports = append(ports, p)
		}
	}
	slices.SortFunc(ports, func(a, b Port) int { return cmp.Compare(a.Name, b.Name) })
	return ports
}

func portOf(r uct.Resource) *adapter.Port {
	if device, ok := r.Domain.(*adapter.Device); ok {
		for _, p := range device.Ports() {
			if p.Name == r.Device {
				return p
			}
		}
	}
	return nil
}

// describe takes a nil port for one that was never read.
func describe(name string, port *adapter.Port) Port {
	p := Port{Name: name, GIDIndex: -1, PKeyIndex: -1, GIDHash: []string{}, GIDs: []GID{}, Warnings: []string{}}
	if port == nil {
		return p
	}
	s := port.State()
	for _, gid := range s.Hash.GIDs() {
		p.GIDHash = append(p.GIDHash, gid.String())
	}
	for _, e := range s.Table {
		g := GID{Index: e.Index, GID: e.GID.String(), Netdev: e.Netdev, Skipped: e.Skipped != "", Reason: cmp.Or(e.Skipped, e.Passed)}
		if !s.RoCE() || e.Type != verbs.IB {
			g.Type = adapter.TypeName(e.Type)
		}
		p.GIDs = append(p.GIDs, g)
	}
	for _, warning := range port.Warnings() {
		p.Warnings = append(p.Warnings, warning.Error())
	}
	return p
}
