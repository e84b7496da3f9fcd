// Package info holds what "ucxgo info" prints, as text and as JSON. The JSON
// fields are promised, and recorded in api.txt.
package info

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
)

// Devices is the output of info -d. Its lists are never null.
type Devices struct {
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

// ReadDevices surveys the machine. Unless only is empty, it reports just the transports that
// this name would select in UCX_TLS.
func ReadDevices(opts ucp.Options, only string) (Devices, error) {
	shown, err := configtype.Transports().Parse(cmp.Or(only, "all"))
	if err != nil {
		return Devices{}, fmt.Errorf("-t %.40q: %w", only, err)
	}
	inventory, err := ucp.Survey(opts)
	if err != nil {
		return Devices{}, err
	}
	if lacks := shown.Lacking(nil); len(lacks) > 0 {
		return Devices{}, fmt.Errorf("-t %s: ucxgo lacks this transport", lacks[0].Text)
	}
	if only != "" {
		inventory.Resources = slices.DeleteFunc(inventory.Resources, func(r uct.Resource) bool { return !shown.Allows(r.Name) })
		inventory.Dropped = slices.DeleteFunc(inventory.Dropped, func(d uct.Dropped) bool { return !shown.Allows(d.Name) })
	}
	found := Devices{Transports: []transport{}, Ports: ib.Ports(inventory.Resources, inventory.Dropped), Dropped: []dropped{}}
	for _, r := range inventory.Resources {
		found.Transports = append(found.Transports, transport{r.Name, r.Device, capabilities(&r.Caps)})
	}
	for _, d := range inventory.Dropped {
		found.Dropped = append(found.Dropped, dropped{d.Name, d.Device, fmt.Sprint(d.Reason)})
	}
	return found, nil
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

func (d Devices) String() string {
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
