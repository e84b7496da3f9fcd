package doctor

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	deviceClass = "/sys/class/infiniband"
	verbsClass  = "/sys/class/infiniband_verbs"
	nodeDir     = "/dev/infiniband"

	// lockedProbe is well above the usual default limit of 8 MiB.
	lockedProbe = 32 << 20
	raiseLimit  = "raise `ulimit -l`"

	// spentShare is in the error of a rank that has used up its share of a device.
	spentShare   = "UCX_NUM_PPN"
	enlargeShare = "start fewer ranks on this node, or lower UCX_NUM_PPN to the number that use the device"
)

// fault is the first step that fails on a device or port.
type fault struct{ step, problem, fix string }

func advised(step, message, otherwise string) *fault {
	problem, fix := advice(message, otherwise)
	return &fault{step, problem, fix}
}

func rdmaNames() []string { return ucp.RDMATransport(nil).Names() }

func (e *exam) wantedPort(port string) bool {
	return slices.ContainsFunc(rdmaNames(), func(name string) bool { return e.wanted(name, port) })
}

// checkDevices reports whether it found no fault.
func (e *exam) checkDevices() (sound bool) {
	present, _ := e.Devices.Sysfs().List(deviceClass) // absent without an RDMA driver
	listed, listErr := e.Devices.Devices()
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(present, listed))))
	if len(names) == 0 {
		e.pass("RDMA", "this machine has no RDMA device")
	}
	sound = true
	blame := func(subject string, f *fault) {
		sound = false
		e.fail(subject, f.step+": "+f.problem, f.fix)
	}
	for _, name := range names {
		if !slices.ContainsFunc(e.portNames(name), e.wantedPort) {
			e.note(name, "left out by UCX_TLS or UCX_NET_DEVICES")
			continue
		}
		if !slices.Contains(listed, name) {
			blame(name, e.whyUnlisted(name, listErr))
			continue
		}
		states, err := e.portStates(name)
		if errors.Is(err, syscall.EOPNOTSUPP) {
			e.note(name, err.Error())
		} else if err != nil {
			blame(name, &fault{"device node", err.Error(), "let this user read and write " + e.node(name) +
				"; in a container, pass it in with --device"})
		}
		for i, state := range states {
			port := fmt.Sprint(name, ":", i+1)
			if f := e.checkPort(port, state); f != nil {
				blame(port, f)
			}
		}
	}
	return sound
}

func (e *exam) portNames(device string) (names []string) {
	numbers, err := e.Devices.Sysfs().List(path.Join(deviceClass, device, "ports"))
	if err != nil {
		numbers = []string{"1", "2"}
	}
	for _, n := range numbers {
		names = append(names, device+":"+n)
	}
	return names
}

// node returns a device's character file, or a pattern if sysfs does not tell.
func (e *exam) node(device string) string {
	fs := e.Devices.Sysfs()
	nodes, _ := fs.List(verbsClass)
	for _, node := range nodes {
		if owner, _ := fs.String(path.Join(verbsClass, node, "ibdev")); owner == device {
			return path.Join(nodeDir, node)
		}
	}
	return nodeDir + "/uverbs*"
}

// whyUnlisted explains a device that only sysfs shows. libibverbs passes over one
// without a node as silently as one without a provider.
func (e *exam) whyUnlisted(device string, listErr error) *fault {
	node := e.node(device)
	nodes, _ := e.Devices.Sysfs().List(nodeDir)
	switch {
	case listErr != nil && !errors.Is(listErr, syscall.ENOSYS):
		return advised("library", listErr.Error(), "reinstall rdma-core")
	case strings.HasSuffix(node, "*"):
		return &fault{"device node", "the kernel does not offer the device to programs", "modprobe ib_uverbs"}
	case !slices.Contains(nodes, path.Base(node)):
		return &fault{"device node", node + " is missing", "in a container, pass it in with --device " + node +
			"; on a host, reload the module ib_uverbs"}
	}
	return &fault{
		"provider", "sysfs shows the device, and libibverbs has no driver for it",
		"install rdma-core's providers, on Debian as ibverbs-providers, or the vendor's; VERBS_LOG_LEVEL=4 may tell more",
	}
}

func (e *exam) portStates(name string) (states []verbs.PortState, err error) {
	device, err := e.Devices.Open(name, func(verbs.Event) {})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	attr, err := device.Query()
	if err != nil {
		return nil, err
	}
	for n := range attr.Ports {
		port, err := device.QueryPort(n + 1)
		if err != nil {
			return nil, err
		}
		states = append(states, port.State)
	}
	return states, nil
}

// checkPort reports all but the fault that it returns.
func (e *exam) checkPort(name string, state verbs.PortState) *fault {
	i := slices.IndexFunc(e.ports, func(p ib.Port) bool { return p.Name == name })
	switch {
	case !e.wantedPort(name):
		e.note(name, "left out by UCX_TLS or UCX_NET_DEVICES")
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
// It returns nil if the device merely lacks what the transport needs.
func classify(d uct.Dropped) *fault {
	switch text := d.Reason.Error(); {
	case strings.Contains(text, spentShare):
		return &fault{"share", text, enlargeShare}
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
