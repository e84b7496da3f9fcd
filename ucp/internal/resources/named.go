package resources

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucp/internal/reasons"
	"github.com/ucxgo/ucxgo/ucp/internal/settings"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct"
)

// WarnOfUnused tells of each device and transport that the user has named, and of which
// nothing is left in use. A context says each thing once, however many workers it has.
func (s *Set) WarnOfUnused(inUse []uct.Resource, dropped Dropped) {
	s.warnOfItems(names(settings.Devices, s.config), settings.Devices.Get(s.config).Named(), byDevice, inUse, dropped)
	s.warnOfItems(names(settings.Transports, s.config), settings.Transports.Get(s.config).Named(), byTransport, inUse, dropped)

	// A setting such as UCX_IB_GID_INDEX shows that the user counts on an adapter.
	if !slices.ContainsFunc(inUse, func(r uct.Resource) bool { return r.Caps.Adapter }) {
		for _, d := range dropped {
			if errors.Is(d.Reason, ucs.ErrInvalid) && d.Device != "" {
				s.warnOnce("going on without", []string{d.Device}, d.Reason)
			}
		}
	}
}

func byDevice(_, device string) string  { return device }
func byTransport(name, _ string) string { return name }

// names begins a warning about the value of a key.
func names[T any](key config.Key[T], cfg *config.Config) string {
	return key.Source(cfg).String() + " names"
}

// warnOfItems matches the items with one part of each resource's name.
func (s *Set) warnOfItems(opening string, items []configtype.Item, part func(name, device string) string, inUse []uct.Resource, dropped Dropped) {
	var firsts []error
	lost := map[string][]string{} // by the reason's text
	for _, item := range items {
		if slices.ContainsFunc(inUse, func(r uct.Resource) bool { return item.Selects(part(r.Name, r.Device)) }) {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(dropped), func(d uct.Dropped) bool { return !item.Selects(part(d.Name, d.Device)) })
		if why := own.Reasons().Weightiest(); why != nil {
			text := why.Err.Error()
			if lost[text] == nil {
				firsts = append(firsts, why.Err)
			}
			lost[text] = append(lost[text], item.Text)
		}
	}
	for _, why := range firsts {
		s.warnOnce(opening, lost[why.Error()], why)
	}
}

// isNews reports whether no warning has given a reason yet, and notes that one does now.
func (s *Set) isNews(why error) bool {
	_, said := s.warned.LoadOrStore(why.Error(), true)
	return !said
}

func (s *Set) warnOnce(opening string, subjects []string, why error) {
	if !s.isNews(why) {
		return
	}
	text := reasons.Text(why)
	if kind := cause.Of(why); kind.IsStep() {
		text = string(kind) + ": " + text
	}
	s.log.Warn(fmt.Sprintf("%s %s, which cannot be used: %s", opening, strings.Join(subjects, ", "), text), cause.Field(why))
}

// dropLacking accounts for the transports in UCX_TLS that only UCX has.
func (s *Set) dropLacking(have []string) {
	hasRDMA := slices.ContainsFunc(s.Usable, func(r uct.Resource) bool { return r.Caps.Adapter && !s.WireupOnly(&r) })
	for _, item := range settings.Transports.Get(s.config).Lacking(have) {
		why := cause.Errorf(cause.Inapplicable, "ucxgo lacks this transport%.0w", ucs.ErrUnsupported)
		if item.RDMA && !hasRDMA {
			fix := "for RDMA, add rc to %s"
			if strings.EqualFold(item.Text, "srd") { // only EFA has it, and that has no RC
				fix = "on EFA, add tcp to %s"
			}
			why = cause.Errorf(cause.Lacking, "%w", why).Fix(fix, settings.Transports.Name())
		}
		s.Dropped = append(s.Dropped, uct.Dropped{Name: item.Text, Reason: why})
	}
}

// warnOfUnseenDevices tells of the names in UCX_NET_DEVICES that no open transport has reported.
// It asks the skipped ones before it says that there is no such device.
func (s *Set) warnOfUnseenDevices(skipped []uct.Transport, env uct.Env) {
	list, seen := settings.Devices.Get(s.config), s.Dropped.devices()
	for _, r := range s.Usable {
		if r.Caps.Network {
			seen = append(seen, r.Device)
		}
	}
	// Where UCX_TLS leaves the whole network out, the devices do not matter. Without
	// descriptors, there is no telling which exist.
	if len(list.Unmatched(seen)) == 0 || !s.mayUseNetwork(seen) || s.Dropped.For(ucs.ErrExhausted) != nil {
		return
	}
	leftOut := s.askSkipped(skipped, env)
	unseen := slices.DeleteFunc(list.Named(), func(item configtype.Item) bool { return slices.ContainsFunc(seen, item.Selects) })
	s.warnOfItems(names(settings.Devices, s.config), unseen, byDevice, nil, leftOut)

	seen = slices.Compact(slices.Sorted(slices.Values(append(seen, leftOut.devices()...))))
	var missing []string
	for _, name := range list.Unmatched(seen) {
		if why := whyNoTransportHas(name); why == nil {
			missing = append(missing, name)
		} else if list.Allows(name) {
			s.warnOnce(names(settings.Devices, s.config), []string{name}, why)
		}
	}
	if len(missing) > 0 {
		s.log.Warn(fmt.Sprintf("%s devices that no transport found: %q; there are %q", names(settings.Devices, s.config), missing, seen))
	}
}

// mayUseNetwork reports whether a transport that looks for network devices was opened.
func (s *Set) mayUseNetwork(seen []string) bool {
	return len(seen) > 0 || slices.ContainsFunc(s.Dropped, func(d uct.Dropped) bool {
		return configtype.IsRDMA(d.Name) && cause.Of(d.Reason) != cause.LeftOut
	})
}

// askSkipped returns the devices of the transports that UCX_TLS leaves out.
func (s *Set) askSkipped(skipped []uct.Transport, env uct.Env) (leftOut Dropped) {
	for _, t := range skipped {
		found, dropped := t.Open(env)
		for _, r := range found { // of a transport that does not heed env.Excluded
			s.own(r.Domain)
			dropped = append(dropped, uct.Dropped{Name: r.Name, Device: r.Device, Reason: s.excluded(r.Name, "")})
		}
		leftOut = append(leftOut, dropped...)
	}
	return leftOut
}

// whyNoTransportHas returns nil unless the kernel has an RDMA port or a network link of that name.
func whyNoTransportHas(name string) error {
	adapter, port, _ := strings.Cut(name, ":")
	ports, _ := sysfs.Host().List("/sys/class/infiniband/" + adapter + "/ports")
	if len(ports) == 0 || port != "" && !slices.Contains(ports, port) {
		link, err := net.InterfaceByName(name)
		if err != nil {
			return nil //nolint:nilerr // there is no such link
		}
		if addresses, err := link.Addrs(); err == nil && len(addresses) == 0 {
			return fmt.Errorf("%s has no IP address", name)
		}
	}
	return cause.Errorf(cause.Inapplicable, "this program has no transport for %s", name)
}
