package ib

import (
	"errors"
	"path"
	"slices"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

const (
	verbsClass = "/sys/class/infiniband_verbs"
	nodeDir    = "/dev/infiniband"
)

// dropUnlisted accounts for the devices that sysfs shows and the provider does not list.
func (s *search) dropUnlisted(listed []string, listErr error) {
	present, _ := s.provider.Sysfs().List(adapter.SysfsRoot) // absent without an RDMA driver
	switch {
	case len(present) > 0 || len(listed) > 0:
	case listErr == nil, errors.Is(listErr, syscall.ENOSYS):
		s.dropAll("", cause.Errorf(cause.Inapplicable, "this machine has no RDMA device%.0w", errors.Join(ucs.ErrUnsupported, listErr)), nil)
	default:
		s.dropAll("", cause.Errorf(cause.Inapplicable, "sysfs shows no RDMA device, and %w", listErr), nil)
	}
	for _, name := range present {
		if !slices.Contains(listed, name) {
			s.dropDevice(name, s.whyUnlisted(name, listErr))
		}
	}
}

// whyUnlisted finds out, as libibverbs passes over a device without a node as silently as
// over one without a provider.
func (s *search) whyUnlisted(device string, listErr error) error {
	node, known := s.nodeOf(device)
	nodes, _ := s.provider.Sysfs().List(nodeDir)
	switch {
	case listErr != nil && !errors.Is(listErr, syscall.ENOSYS):
		return cause.Default(cause.Library, listErr)
	case !known:
		return cause.Errorf(cause.DeviceNode, "the kernel does not offer the device to programs%.0w", ucs.ErrUnsupported).
			Fix("modprobe ib_uverbs")
	case !slices.Contains(nodes, path.Base(node)):
		return cause.Errorf(cause.DeviceNode, "%s is missing%.0w", node, ucs.ErrUnsupported).
			Fix("in a container, pass it in with --device %s; on a host, reload the module ib_uverbs", node)
	}
	return cause.Errorf(cause.Provider, "sysfs shows the device, and libibverbs has no driver for it%.0w", ucs.ErrUnsupported).
		Fix("install rdma-core's providers, on Debian as ibverbs-providers, or the vendor's; VERBS_LOG_LEVEL=4 may tell more")
}

// whyUnopened marks the error of a device that is listed and does not open.
func (s *search) whyUnopened(device string, err error) error {
	if errors.Is(err, syscall.EOPNOTSUPP) {
		return cause.Default(cause.DeviceType, err)
	}
	if errors.Is(err, ucs.ErrLimit) || cause.Of(err) != "" {
		return err
	}
	node, _ := s.nodeOf(device)
	return cause.Errorf(cause.DeviceNode, "%w", err).Fix("let this user read and write %s; in a container, pass it in with --device", node)
}

// nodeOf returns a device's character file, or a pattern if sysfs does not tell.
func (s *search) nodeOf(device string) (node string, known bool) {
	fs := s.provider.Sysfs()
	nodes, _ := fs.List(verbsClass)
	for _, node := range nodes {
		if owner, _ := fs.String(path.Join(verbsClass, node, "ibdev")); owner == device {
			return path.Join(nodeDir, node), true
		}
	}
	return nodeDir + "/uverbs*", false
}
