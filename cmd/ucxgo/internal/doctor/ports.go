package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	// lockedProbe is well above the usual default limit of 8 MiB.
	lockedProbe = 32 << 20
	raiseLimit  = "raise `ulimit -l`"

	// spentShare is in the error of a rank that has used up its share of a device.
	spentShare   = "UCX_NUM_PPN"
	enlargeShare = "start fewer ranks on this node, or lower UCX_NUM_PPN to the number that use the device"

	// noDoorbells is in the error of a device that has no doorbell page left.
	noDoorbells  = "(UAR)"
	fewerWorkers = "use fewer workers"
)

// checkPort reports all but the fault that it returns.
func (e *exam) checkPort(name string, state verbs.PortState) *fault {
	i := slices.IndexFunc(e.ports, func(p ib.Port) bool { return p.Name == name })
	switch {
	case !e.wantedPort(name):
		e.note(name, leftOut)
		return nil
	case i < 0:
		return &fault{"port state", "the port appeared during the check", "run it again"}
	}
	port := &e.ports[i]
	var unsupported []string
	for _, d := range e.inventory.Dropped {
		if d.Device != name || !e.wanted(d.Name, name) {
			continue
		}
		if state != verbs.PortActive {
			f := advised("port state", d.Reason.Error(), "bring the link up")
			f.fix += ", or leave the port out: UCX_NET_DEVICES=^" + name
			return f
		}
		if f := classify(d); f != nil {
			return f
		}
		// That another vendor's adapter is no mlx5 goes without saying.
		if text := d.Reason.Error(); !port.Usable || !strings.Contains(text, "is not an mlx5 device") {
			unsupported = append(unsupported, "no "+d.Name+": "+text)
		}
	}
	if !port.Usable {
		return &fault{"transports", strings.Join(unsupported, "; "), "allow others in UCX_TLS, such as ud_verbs"}
	}
	if len(port.Warnings) > 0 {
		return advised("service level", port.Warnings[0], "remove the setting")
	}
	gid := port.GIDs[slices.IndexFunc(port.GIDs, func(g ib.GID) bool { return g.Index == port.GIDIndex })]
	facts := fmt.Sprintf("active, GID %s at index %d, pkey index %d", gid.GID, gid.Index, port.PKeyIndex)
	// Without RMA, a program's memory is never registered with the device.
	if slices.ContainsFunc(e.inventory.Resources, func(r uct.Resource) bool { return r.Device == name && r.Caps.HasRMA() }) {
		if err := e.lockMemory(name); err != nil {
			return advised("locked memory", err.Error(), raiseLimit)
		}
		facts += fmt.Sprintf(", can lock %d MiB", lockedProbe>>20)
	}
	e.pass(name, facts)
	for _, text := range unsupported {
		e.note(name, text)
	}
	return nil
}

// classify names the step at which a transport was dropped from an active port.
// It returns nil if the device merely lacks what the transport needs. The statuses
// do not tell these steps apart, so it goes by words, which the command's tests pin.
func classify(d uct.Dropped) *fault {
	switch text := d.Reason.Error(); {
	case strings.Contains(text, spentShare):
		return &fault{"share", text, enlargeShare}
	case strings.Contains(text, "self-check"): // verbs has passed it, and takes over
		return nil
	case strings.Contains(text, noDoorbells):
		return advised("doorbell pages", text, fewerWorkers)
	case errors.Is(d.Reason, ucs.ErrLimit):
		return advised("locked memory", text, raiseLimit)
	case strings.Contains(text, "partition"):
		return &fault{"partition", text, "set UCX_IB_PKEY to a partition of the port, or have the subnet manager add the port"}
	case strings.Contains(text, "adaptive routing"):
		return &fault{"service level", text, "set UCX_IB_AR_ENABLE=auto, or choose another UCX_IB_SL"}
	case strings.Contains(strings.ToUpper(text), "GID"):
		return advised("GID table", text, "`ucxgo info -d` shows the table; choose an entry that works with UCX_IB_GID_INDEX")
	case errors.Is(d.Reason, ucs.ErrUnsupported):
		return nil
	default:
		return &fault{d.Name, text, "remove that cause, or " + doWithout(d.Name)}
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
