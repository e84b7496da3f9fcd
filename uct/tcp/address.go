package tcp

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/kernel/hostid"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// The addresses are those of UCX's uct/tcp/tcp.h. C ignores flagNative, and what
// follows the port.
//
//	device     flags:1 family:1, then the IP, or for loopback host:8 namespace:8
//	interface  port:2 (big-endian), and with flagNative id:8 host digest:8
//	endpoint   port:2 (big-endian) key:8
const (
	flagLoopback = 0x01
	flagNative   = 0x80

	nativeInterfaceLength = 18
	endpointAddressLength = 10
)

var (
	le = binary.LittleEndian
	be = binary.BigEndian

	errAddress = fmt.Errorf("%w: not a tcp address", ucs.ErrInvalid)
)

// host names a network namespace of a running kernel, as UCX does.
type host struct {
	id        uint64
	namespace uint32
}

// newHost makes all hosts without a boot id look alike. Dialing tells them apart.
func newHost(of hostid.ID) host {
	const inNamespace, firstNamespace = 1 << 63, 0xf0000080
	b, namespace := of.Boot[:], uint32(of.Namespace)
	for _, number := range [][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		slices.Reverse(number)
	}
	id := le.Uint64(b) ^ le.Uint64(b[8:])
	if namespace == 0 || namespace == firstNamespace {
		return host{id: id &^ inNamespace}
	}
	return host{id | inNamespace, namespace}
}

// known reports whether h has a boot id.
func (h host) known() bool { return h.id<<1 != 0 }

// digest is never 0.
func (h host) digest() uint64 { return max(h.id^uint64(h.namespace), 1) }

func family(ip netip.Addr) byte {
	if ip.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func (h host) deviceAddress(ip netip.Addr, flags byte) []byte {
	if !ip.IsLoopback() {
		return append([]byte{flags, family(ip)}, ip.AsSlice()...)
	}
	return le.AppendUint64(le.AppendUint64([]byte{flags | flagLoopback, family(ip)}, h.id), uint64(h.namespace))
}

// parseDevice refuses the loopback of any host but h.
func (h host) parseDevice(b []byte) (netip.Addr, error) {
	if len(b) < 2 || b[1] != unix.AF_INET && b[1] != unix.AF_INET6 {
		return netip.Addr{}, errAddress
	}
	flags, v4, rest := b[0], b[1] == unix.AF_INET, b[2:]
	if flags&flagLoopback == 0 {
		ip, ok := netip.AddrFromSlice(rest)
		if !ok || ip.Is4() != v4 || ip.Is4In6() || !ip.IsGlobalUnicast() && !ip.IsLinkLocalUnicast() {
			return netip.Addr{}, errAddress
		}
		return ip, nil
	}
	if len(rest) != 16 && (len(rest) != 12 || flags&flagNative != 0) { // UCX 1.22 sends 12
		return netip.Addr{}, errAddress
	}
	// Where /proc is masked only a dial tells, which names the interface unless that is C's.
	peer := host{le.Uint64(rest), le.Uint32(rest[8:])}
	if peer != h && (flags&flagNative == 0 || peer.known() && h.known()) {
		return netip.Addr{}, cause.Errorf(cause.Inapplicable, "the peer's loopback is on another host or in another network namespace")
	}
	return loopback(v4), nil
}

// target is a peer's interface. id and host are 0 for one of C.
type target struct {
	at       netip.AddrPort
	id, host uint64
}

func (h host) parseAddress(a uct.Address) (t target, err error) {
	ip, err := h.parseDevice(a.Device)
	switch {
	case err != nil:
		return t, err
	case a.Device[0]&flagNative == 0 && len(a.Interface) >= 2:
	case len(a.Interface) >= nativeInterfaceLength:
		t.id, t.host = le.Uint64(a.Interface[2:]), le.Uint64(a.Interface[10:])
	default:
		return t, errAddress
	}
	t.at = netip.AddrPortFrom(ip, be.Uint16(a.Interface))
	return t, nil
}

// randomID is never 0, and fits in 63 bits.
func randomID() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return max(le.Uint64(b[:])>>1, 1)
}
