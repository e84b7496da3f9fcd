package tcp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ucxgo/ucxgo/uct"
)

// device is a network interface with one of its addresses.
type device struct {
	name      string
	index     int
	ip        netip.Addr
	addresses []netip.Addr // all that the interface has
	second    bool         // the interface is listed before with an address of another family
	unusable  error
	overlay   bool    // a bridge or tunnel, which seldom is the way to another host
	gateway   bool    // the default route leaves by it
	speed     float64 // bytes a second
}

var overlayKinds = []string{
	"bridge", "openvswitch", "dummy", "vxlan", "geneve", "tun", "wireguard",
	"ipip", "sit", "gre", "gretap", "ip6gre", "ip6tnl",
}

// Only a default route leads to these documentation addresses. We look the
// routes up, and send nothing.
var (
	elsewhere4 = netip.MustParseAddr("203.0.113.255")
	elsewhere6 = netip.MustParseAddr("2001:db8:ffff::ffff")
)

func findDevices(families []string) ([]device, error) {
	links, err := listLinks()
	if err != nil {
		return nil, fmt.Errorf("listing the network devices: %w", err)
	}
	var devices []device
	for _, l := range links {
		d := device{name: l.name, index: l.index, addresses: l.addresses, overlay: slices.Contains(overlayKinds, l.kind)}
		addresses := chooseAddresses(l, families)
		switch {
		case len(l.addresses) == 0 && l.kind != "":
			continue // a container host has hundreds of these
		case !l.running:
			d.unusable = errors.New("the device is down")
		case len(addresses) == 0:
			d.unusable = fmt.Errorf("no usable address of a family in %s=%s", familiesKey.Name(), strings.Join(families, ","))
		}
		if d.unusable != nil {
			devices = append(devices, d)
			continue
		}
		d.speed = d.readSpeed()
		for i, ip := range addresses {
			far := elsewhere6
			if ip.Is4() {
				far = elsewhere4
			}
			r, err := findRoute(netip.Addr{}, far)
			d.ip, d.second, d.gateway = ip, i > 0, err == nil && r.device == d.index
			devices = append(devices, d)
		}
	}
	return devices, nil
}

// chooseAddresses returns a link's first routed address of each family, or else one that is
// link-local.
func chooseAddresses(l *link, families []string) (chosen []netip.Addr) {
	var linkLocal []netip.Addr
	for _, family := range families {
		for _, ip := range l.addresses {
			switch {
			case ip.Is4() != (family == "inet"):
			case l.loopback:
				// Its address names no IP, so it has to be the usual one.
				if ip == loopback(ip.Is4()) {
					return []netip.Addr{ip}
				}
			case ip.IsLinkLocalUnicast():
				linkLocal = append(linkLocal, ip)
			case !slices.ContainsFunc(chosen, func(c netip.Addr) bool { return c.Is4() == ip.Is4() }):
				chosen = append(chosen, ip)
			}
		}
	}
	if len(chosen) == 0 {
		return linkLocal[:min(len(linkLocal), 1)]
	}
	return chosen
}

func loopback(v4 bool) netip.Addr {
	if v4 {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

func (d *device) readSpeed() float64 {
	const megabit = 1e6 / 8
	read := func(file string) int {
		text, _ := os.ReadFile("/sys/class/net/" + d.name + "/" + file) // 0 stands for unknown
		n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return n
	}
	// sysfs may show another namespace.
	if speed := read("speed"); speed > 0 && read("ifindex") == d.index {
		return float64(speed) * megabit
	}
	return 10000 * megabit
}

// cost also ranks the devices, since ucp tries the lowest latency first:
// loopback, real devices by speed and then by default route and by family, and overlays and
// link-local addresses last.
func (d *device) cost() uct.Cost {
	c := uct.Cost{Overhead: 3 * time.Microsecond, Latency: 4 * time.Microsecond, Bandwidth: 5e9}
	if d.ip.IsLoopback() {
		return c
	}
	c.Bandwidth = min(d.speed, c.Bandwidth)
	c.Latency = 10*time.Microsecond + min(time.Duration(1500/d.speed*float64(time.Second)), 20*time.Microsecond)
	if d.ip.IsLinkLocalUnicast() {
		c.Latency += 60 * time.Microsecond
	}
	if d.second {
		c.Latency += 20 * time.Nanosecond
	}
	if !d.gateway {
		c.Latency += 10 * time.Nanosecond
		if d.overlay {
			c.Latency += 30 * time.Microsecond
		}
	}
	return c
}

// leadsTo says why packets from the device's address would not get to ip, on
// the host with the given digest, or 0 if that is unknown.
func (d *device) leadsTo(ip netip.Addr, ours, theirs uint64) error {
	r, err := findRoute(d.ip, ip)
	switch {
	case errors.Is(err, errNoRoute):
		return fmt.Errorf("%w to %s", err, ip)
	case err != nil: // a sandbox may not tell, so let the dial find out
		return nil
	case r.local && theirs != 0 && theirs != ours:
		return fmt.Errorf("%s is an address of this host too, and the peer is on another", ip)
	case r.local || r.device == d.index:
		return nil
	}
	// A routed host may keep its address on a device that carries no packets.
	if usual, err := findRoute(netip.Addr{}, ip); err == nil && usual.source == d.ip {
		return nil
	}
	by := "another device"
	if other, err := net.InterfaceByIndex(r.device); err == nil {
		by = other.Name
	}
	return fmt.Errorf("the route to %s leaves by %s", ip, by)
}
