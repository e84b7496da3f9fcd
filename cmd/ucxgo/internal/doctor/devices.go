package doctor

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	deviceClass = "/sys/class/infiniband"
	verbsClass  = "/sys/class/infiniband_verbs"
	nodeDir     = "/dev/infiniband"

	leftOut = "left out by UCX_TLS or UCX_NET_DEVICES"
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
			e.note(name, leftOut)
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
