package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
)

// lockedProbe is well above the usual default limit of 8 MiB.
const lockedProbe = 32 << 20

const notWanted = "left out by UCX_TLS or UCX_NET_DEVICES"

func rdmaNames() []string { return ucp.RDMATransport(nil).Names() }

// checkDevices reports whether it found no fault.
func (e *exam) checkDevices() (sound bool) {
	if len(e.ports) == 0 { // as also where UCX_TLS leaves all of RDMA out
		present, _ := e.Devices.Sysfs().List("/sys/class/infiniband")
		for _, device := range present {
			e.note(device, notWanted)
		}
		if len(present) == 0 {
			e.pass("RDMA", "this machine has no RDMA device")
		}
	}
	var blamed []string
	for i := range e.ports {
		subject := e.ports[i].Name
		f := e.checkPort(&e.ports[i])
		if f == nil {
			continue
		}
		if f.Step == cause.Library || f.Step == cause.Provider || f.Step == cause.DeviceNode {
			subject, _, _ = strings.Cut(subject, ":")
		}
		if !slices.Contains(blamed, subject) {
			blamed = append(blamed, subject)
			e.blame(subject, f)
		}
	}
	return len(blamed) == 0
}

// checkPort reports all but the fault that it returns.
func (e *exam) checkPort(port *ib.Port) *fault {
	var unsupported []string
	wanted := port.Usable
	for _, d := range e.inventory.Dropped {
		if d.Device != port.Name || leftOut(d) {
			continue
		}
		wanted = true
		if cause.Of(d.Reason) == cause.DeviceType {
			e.note(port.Name, d.Reason.Error())
			return nil
		}
		if f := dropFault(d); f != nil {
			return f
		}
		if !port.Usable || cause.Of(d.Reason) != cause.Inapplicable {
			unsupported = append(unsupported, "no "+d.Name+": "+d.Reason.Error())
		}
	}
	switch {
	case !wanted:
		e.note(port.Name, notWanted)
		return nil
	case !port.Usable:
		return &fault{"transports", strings.Join(unsupported, "; "), "allow others in UCX_TLS, such as ud_verbs"}
	}
	for _, w := range e.warnings {
		if slices.Contains(port.Warnings, w.text) {
			return faultOf(w.cause)
		}
	}
	gid := port.GIDs[slices.IndexFunc(port.GIDs, func(g ib.GID) bool { return g.Index == port.GIDIndex })]
	facts := fmt.Sprintf("active, GID %s at index %d, pkey index %d", gid.GID, gid.Index, port.PKeyIndex)
	// Without RMA, a program's memory is never registered with the device.
	if slices.ContainsFunc(e.inventory.Resources, func(r uct.Resource) bool { return r.Device == port.Name && r.Caps.HasRMA() }) {
		if err := e.lockMemory(port.Name); err != nil {
			return faultOf(err).orElse(cause.LockedMemory, usualFixes[cause.LockedMemory])
		}
		facts += fmt.Sprintf(", can lock %d MiB", lockedProbe>>20)
	}
	e.pass(port.Name, facts)
	for _, text := range unsupported {
		e.note(port.Name, text)
	}
	return nil
}

// dropFault returns nil if the device merely lacks what the transport needs.
func dropFault(d uct.Dropped) *fault {
	switch f := faultOf(d.Reason); {
	case f.Step == cause.PortState:
		f.Fix += ", or leave the port out: UCX_NET_DEVICES=^" + d.Device
		return f
	case f.Step == cause.Inapplicable, f.Step == cause.SelfCheck, f.Step == "" && errors.Is(d.Reason, ucs.ErrUnsupported):
		return nil
	default:
		return f.orElse(cause.Kind(d.Name), removeCause(d.Name))
	}
}

// lockMemory registers for real, since a capability may lift the limit.
func (e *exam) lockMemory(port string) error {
	o := e.options(config.Firm("NET_DEVICES", port))
	o.Transports = []uct.Transport{ucp.RDMATransport(e.Devices)}
	c, err := ucp.NewContext(o)
	if err != nil {
		return err
	}
	_, err = c.Alloc(lockedProbe, ucp.RemoteRead|ucp.RemoteWrite)
	return errors.Join(err, c.Close())
}
