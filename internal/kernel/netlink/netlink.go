// Package netlink reads the kernel's tables of links, addresses and routes. It
// answers for our network namespace, where sysfs shows that of whoever mounted it.
package netlink

import (
	"encoding/binary"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Align rounds the length of an attribute or a next hop up to where the next starts.
func Align(n int) int { return (n + 3) &^ 3 }

// Attributes is a list of them, as the kernel wrote it.
type Attributes []byte

// Get returns the value of an attribute, which may be a list itself, or nil.
func (a Attributes) Get(kind uint16) Attributes {
	for len(a) >= unix.SizeofRtAttr {
		n := int(binary.NativeEndian.Uint16(a))
		if n < unix.SizeofRtAttr || n > len(a) {
			break
		}
		if binary.NativeEndian.Uint16(a[2:])&^unix.NLA_F_NESTED == kind {
			return a[unix.SizeofRtAttr:n]
		}
		a = a[min(Align(n), len(a)):]
	}
	return nil
}

// Text is empty for an absent attribute.
func (a Attributes) Text(kind uint16) string { return unix.ByteSliceToString(a.Get(kind)) }

// Number reads up to 32 bits, and is 0 for an absent attribute.
func (a Attributes) Number(kind uint16) int {
	var b [4]byte
	copy(b[:], a.Get(kind))
	return int(binary.LittleEndian.Uint32(b[:])) // as amd64 and arm64 are
}

// Addr is not valid for an absent attribute.
func (a Attributes) Addr(kind uint16) netip.Addr {
	addr, _ := netip.AddrFromSlice(a.Get(kind))
	return addr
}

// Record is a row of a table: a fixed header, then attributes.
type Record struct {
	Header []byte
	Attributes
}

// Link is the index in the header of a link or of an address.
func (r Record) Link() int { return int(binary.NativeEndian.Uint32(r.Header[4:])) }

// Local is our own end of an address. Beside IFA_LOCAL, IFA_ADDRESS may be the peer's.
func (r Record) Local() netip.Addr {
	if addr := r.Addr(unix.IFA_LOCAL); addr.IsValid() {
		return addr
	}
	return r.Addr(unix.IFA_ADDRESS)
}

// Links returns records whose headers are ifinfomsg.
func Links() ([]Record, error) { return dump(unix.RTM_GETLINK, unix.AF_UNSPEC, unix.SizeofIfInfomsg) }

// Addresses returns records whose headers are ifaddrmsg.
func Addresses() ([]Record, error) {
	return dump(unix.RTM_GETADDR, unix.AF_UNSPEC, unix.SizeofIfAddrmsg)
}

// Routes returns records whose headers are rtmsg, from every routing table.
func Routes(family int) ([]Record, error) { return dump(unix.RTM_GETROUTE, family, unix.SizeofRtMsg) }

func dump(request, family, headerSize int) ([]Record, error) {
	raw, err := syscall.NetlinkRIB(request, family)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	messages, err := syscall.ParseNetlinkMessage(raw)
	var records []Record
	for _, m := range messages {
		if m.Header.Type >= unix.NLMSG_MIN_TYPE && len(m.Data) >= headerSize {
			records = append(records, Record{m.Data[:headerSize], m.Data[headerSize:]})
		}
	}
	return records, os.NewSyscallError("netlink", err)
}
