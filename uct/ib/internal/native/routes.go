package native

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/netlink"
)

// routesLast is how long a copy of the routing tables stands. One Connect asks about every
// pair of ports, and reading 10,000 routes takes tens of milliseconds.
const routesLast = time.Second

// routes is a copy of all routing tables, since hosts with several rails pick one by source
// address. Asking the kernel for one route would not do: given a link, it takes any IPv4
// address to be on it.
type routes struct {
	mu     sync.Mutex
	until  time.Time
	links  map[string]int
	byLink map[int][]netip.Prefix
	local  []netip.Prefix // this host's own addresses
}

func (r *routes) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.until = time.Time{}
}

// HasRoute is true for an address of this host, whose route names only the link that has it.
func (p *provider) HasRoute(netdev string, to netip.Addr) (bool, error) {
	r := &p.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	if !time.Now().Before(r.until) {
		if err := r.read(); err != nil {
			return false, err
		}
	}
	link, exists := r.links[netdev]
	if !exists {
		return false, fmt.Errorf("link %s: %w", netdev, syscall.ENODEV)
	}
	to = to.Unmap().WithZone("")
	covers := func(p netip.Prefix) bool { return p.Contains(to) }
	return slices.ContainsFunc(r.local, covers) || slices.ContainsFunc(r.byLink[link], covers), nil
}

func (r *routes) read() error {
	links, err := netlink.Links()
	if err != nil {
		return err
	}
	records, err := netlink.Routes(unix.AF_UNSPEC)
	if err != nil {
		return err
	}
	r.links, r.byLink, r.local = map[string]int{}, map[int][]netip.Prefix{}, nil
	for _, l := range links {
		r.links[l.Text(unix.IFLA_IFNAME)] = l.Link()
	}
	for _, record := range records {
		r.add(record)
	}
	r.until = time.Now().Add(routesLast)
	return nil
}

func (r *routes) add(record netlink.Record) {
	family, bits, kind := record.Header[0], int(record.Header[1]), record.Header[7]
	destination := record.Addr(unix.RTA_DST)
	switch {
	case bits == 0 && family == unix.AF_INET:
		destination = netip.IPv4Unspecified()
	case bits == 0 && family == unix.AF_INET6:
		destination = netip.IPv6Unspecified()
	}
	prefix := netip.PrefixFrom(destination, bits)
	switch {
	case kind == unix.RTN_LOCAL && prefix.IsSingleIP() && !destination.IsLoopback():
		r.local = append(r.local, prefix)
	case kind == unix.RTN_UNICAST, kind == unix.RTN_LOCAL:
		for _, link := range linksOf(record) {
			r.byLink[link] = append(r.byLink[link], prefix)
		}
	}
}

// linksOf returns the links by which a route leaves.
func linksOf(r netlink.Record) []int {
	links := []int{r.Number(unix.RTA_OIF)}
	for hops := r.Get(unix.RTA_MULTIPATH); len(hops) >= unix.SizeofRtNexthop; {
		links = append(links, int(binary.NativeEndian.Uint32(hops[4:])))
		n := max(unix.SizeofRtNexthop, netlink.Align(int(binary.NativeEndian.Uint16(hops))))
		hops = hops[min(n, len(hops)):]
	}
	return links
}
