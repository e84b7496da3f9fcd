package adapter

import (
	"encoding/binary"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// The first byte of a device address, as in UCX's ib_device.h.
const (
	hasGIDIndex = 1 << 0
	hasMTU      = 1 << 1
	hasPKey     = 1 << 2
	isRoCE      = 1 << 3

	roceIPv6         = 1 << 4
	roceVersionShift = 5
	roceV1, roceV2   = 0, 2

	hasSubnet16    = 1 << 4
	hasSubnet64    = 1 << 5
	hasInterfaceID = 1 << 6
)

const (
	linkLocalPrefix = 0xfe80 << 48
	siteLocalPrefix = 0xfec0 << 48 // followed by a 16-bit subnet in the low bits
)

// Address is a port as its peers know it.
type Address struct {
	// GID has a zero low half if a C peer on InfiniBand left that out.
	GID  verbs.GID
	LID  uint16
	PKey uint16
	Type verbs.GIDType
	MTU  verbs.MTU
}

func prefixOf(g verbs.GID) uint64 { return binary.BigEndian.Uint64(g[:]) }

// flidOf reads a GID of the form fec0:0:FLID:subnet::/64, and gives 0 for any other.
func flidOf(g verbs.GID) uint16 {
	if prefixOf(g)>>32 != siteLocalPrefix>>32 {
		return 0
	}
	return uint16(prefixOf(g) >> 16)
}

// FLID returns the LID by which other InfiniBand subnets reach the port, or 0.
func (a Address) FLID() uint16 {
	if a.Type != verbs.IB {
		return 0
	}
	return flidOf(a.GID)
}

// beyondRouter reports whether two ports that reach each other are in different subnets.
func (a Address) beyondRouter(b Address) bool {
	return a.FLID() != 0 && b.FLID() != 0 && uint16(a.subnet()) != uint16(b.subnet())
}

func (a Address) subnet() uint64 { return prefixOf(a.GID) }
func (a Address) hasGID() bool   { return binary.BigEndian.Uint64(a.GID[8:]) != 0 }

// Encode returns UCX's device address. Unlike UCX's own, it always holds the
// MTU and the whole GID.
func (a Address) Encode() []byte {
	b := []byte{hasMTU}
	if a.Type == verbs.IB {
		b[0] |= hasInterfaceID
		b = append(binary.LittleEndian.AppendUint16(b, a.LID), a.GID[8:]...)
		if a.subnet()&^0xffff == siteLocalPrefix {
			b[0] |= hasSubnet16
			b = append(b, a.GID[6:8]...)
		} else if a.subnet() != linkLocalPrefix {
			b[0] |= hasSubnet64
			b = append(b, a.GID[:8]...)
		}
	} else {
		b[0] |= isRoCE
		if a.Type == verbs.RoCEv2 {
			b[0] |= roceV2 << roceVersionShift
		}
		if !a.GID.Addr().Is4() {
			b[0] |= roceIPv6
		}
		b = append(b, a.GID[:]...)
	}
	b = append(b, byte(a.MTU))
	if a.PKey != defaultPKey {
		b[0] |= hasPKey
		b = binary.LittleEndian.AppendUint16(b, a.PKey)
	}
	return b
}

// ParseAddress reads a device address from the start of b, and returns its size.
func ParseAddress(b []byte) (a Address, size int, err error) {
	// take fills field, as far as b reaches, if the address has it.
	take := func(present bool, field []byte) {
		if present {
			copy(field, b[min(size, len(b)):])
			size += len(field)
		}
	}
	var first, index [1]byte
	var lid [2]byte
	mtu, pkey := [1]byte{byte(verbs.MTU4096)}, [2]byte{0xff, 0xff}

	take(true, first[:])
	flags := first[0]
	var known bool
	if flags&isRoCE != 0 {
		version := flags >> roceVersionShift
		a.Type, known = verbs.RoCEv1, version == roceV1 || version == roceV2
		if version == roceV2 {
			a.Type = verbs.RoCEv2
		}
		take(true, a.GID[:])
	} else {
		known = flags&(hasSubnet16|hasSubnet64) != hasSubnet16|hasSubnet64
		binary.BigEndian.PutUint64(a.GID[:], linkLocalPrefix)
		if flags&hasSubnet16 != 0 {
			binary.BigEndian.PutUint64(a.GID[:], siteLocalPrefix)
		}
		take(true, lid[:])
		take(flags&hasInterfaceID != 0, a.GID[8:])
		take(flags&hasSubnet16 != 0, a.GID[6:8])
		take(flags&hasSubnet64 != 0, a.GID[:8])
	}
	take(flags&hasMTU != 0, mtu[:])
	take(flags&hasGIDIndex != 0, index[:])
	take(flags&hasPKey != 0, pkey[:])
	a.LID, a.MTU, a.PKey = binary.LittleEndian.Uint16(lid[:]), verbs.MTU(mtu[0]), binary.LittleEndian.Uint16(pkey[:])
	if size > len(b) || !known || a.MTU < verbs.MTU256 || a.MTU > verbs.MTU4096 {
		return Address{}, 0, fmt.Errorf("%w: damaged RDMA device address %.32x", ucs.ErrInvalid, b)
	}
	return a, size, nil
}

// String gives the facts that decide who can reach the port.
func (a Address) String() string {
	switch {
	case a.Type != verbs.IB:
		return fmt.Sprintf("%s GID %v", TypeName(a.Type), a.GID)
	case a.LID == 0:
		return fmt.Sprintf("GID %v without a LID, pkey %#04x", a.GID, a.PKey)
	}
	return fmt.Sprintf("InfiniBand LID %d, GID %v, pkey %#04x", a.LID, a.GID, a.PKey)
}
