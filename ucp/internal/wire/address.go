package wire

import (
	"fmt"
	"math"

	"github.com/ucxgo/ucxgo/ucs"
)

// MaxEntries is the most entries that C UCX takes in an address.
const MaxEntries = 128

// Address is UCX's list of a worker's interfaces (src/ucp/wireup/address.c).
type Address struct {
	Worker  uint64
	Entries []Entry
}

// Entry is one interface.
type Entry struct {
	Name      uint16 // see [NameChecksum]
	Domain    uint8  // the slot of a key that serves this interface
	Device    []byte
	Interface []byte
	// These are for peers that cannot reach Device. Only a [WorkerAddress] carries them.
	SecondDevice, LinkLocalDevice []byte
	// Seconds, and bytes a second.
	Overhead, Latency, Bandwidth float32
	Caps                         Caps
	Endpoints                    []LaneAddress
}

// LaneAddress is the address of a paired endpoint.
type LaneAddress struct {
	Lane    uint8
	Address []byte
}

// Caps is an entry's capability word, as version 1 of the format has it.
type Caps uint32

// Priority is what C breaks ties with. The higher wins.
func (c Caps) Priority() uint8 { return uint8(c) }

// The capabilities.
const (
	CapMessages Caps = 1<<8 | 1<<9 | 1<<17 | 1<<18 | 1<<21 // with queueing, callbacks and events
	CapPut      Caps = 7 << 10
	CapPutZcopy Caps = 4 << 10 // the one kind of CapPut that C's tcp has
	CapGet      Caps = 7 << 13
	CapDial     Caps = 1 << 16
	CapAtomic32 Caps = 1 << 30
	CapAtomic64 Caps = 1 << 31
)

// Layout says whether entries carry a resource index. The bytes do not tell.
type Layout bool

// The layouts.
const (
	Exported Layout = false // as applications exchange it
	InWireup Layout = true
)

const (
	hasName, hasWorker, hasClient = 1, 2, 4 // header flags

	noDevices    = 0xff
	emptyDevice  = 0x80 // in the domain byte
	last         = 0x80 // in length and lane bytes
	hasPaths     = 0x40 // in a device's length byte
	hasSysDevice = 0x20
	hasEndpoints = 0x40 // in an entry's length byte

	oldDomainFlags = 0x60
	// A last, empty device has the release modulo 16 in place of a domain.
	releaseMask, release18 = 0xf, 18 % 16
)

// NameChecksum is how an address names a transport: CRC-16/X-25.
func NameChecksum(name string) uint16 {
	sum := uint16(math.MaxUint16)
	for i := range len(name) {
		sum ^= uint16(name[i])
		for range 8 {
			if sum&1 == 0 {
				sum >>= 1
			} else {
				sum = sum>>1 ^ 0x8408
			}
		}
	}
	return ^sum
}

// Append encodes a in version 1, which every release reads.
func (a *Address) Append(b []byte, layout Layout) []byte {
	b = le.AppendUint64(append(b, hasWorker<<4), a.Worker)
	if len(a.Entries) == 0 {
		return append(b, noDevices)
	}
	for rest := a.Entries; len(rest) > 0; {
		first, n := &rest[0], 1
		for n < len(rest) && rest[n].Domain == first.Domain && string(rest[n].Device) == string(first.Device) {
			n++
		}
		b = append(b, first.Domain, byte(len(first.Device))|flag(n == len(rest), last))
		b = append(b, first.Device...)
		for i := range n {
			b = rest[i].append(b, layout, i == n-1)
		}
		rest = rest[n:]
	}
	return b
}

func (e *Entry) append(b []byte, layout Layout, final bool) []byte {
	b = le.AppendUint16(b, e.Name)
	for _, f := range []float32{e.Overhead, e.Bandwidth, e.Latency} {
		b = le.AppendUint32(b, math.Float32bits(f))
	}
	b = le.AppendUint32(b, uint32(e.Caps))
	if layout == InWireup {
		b = append(b, 0)
	}
	b = append(b, byte(len(e.Interface))|flag(final, last)|flag(len(e.Endpoints) > 0, hasEndpoints))
	b = append(b, e.Interface...)
	for i, ep := range e.Endpoints {
		b = append(appendCounted(b, ep.Address), ep.Lane|flag(i == len(e.Endpoints)-1, last))
	}
	return b
}

// ParseAddress reads either version, and returns the bytes that follow.
func ParseAddress(b []byte, layout Layout) (a Address, rest []byte, err error) {
	return (&addressReader{reader: reader{rest: b}, layout: layout}).address()
}

// parseAddressOfC is ParseAddress for C's. Up to release 1.18, version 1 has two flags in a domain's number.
func parseAddressOfC(b []byte, layout Layout) (Address, error) {
	r := &addressReader{reader: reader{rest: b}, layout: layout}
	a, _, err := r.address()
	if !r.v2 && !r.recent {
		for i := range a.Entries {
			a.Entries[i].Domain &^= oldDomainFlags
		}
	}
	return a, err
}

func (r *addressReader) address() (a Address, rest []byte, err error) {
	head := r.u8()
	flags := head >> 4
	switch version := head & 0xf; version {
	case 0:
	case 1:
		r.v2, flags = true, r.u8()
	default:
		return a, nil, fmt.Errorf("%w: not a worker address (format %d)", ucs.ErrInvalid, version)
	}
	if flags&hasWorker != 0 {
		a.Worker = r.u64()
	}
	if flags&hasClient != 0 {
		r.u64()
	}
	if flags&hasName != 0 && flags&hasWorker != 0 {
		r.counted()
	}
	if len(r.rest) > 0 && r.rest[0] == noDevices {
		return a, r.rest[1:], nil
	}
	for done := false; !done && !r.short; {
		done = r.device(&a)
	}
	if r.short {
		return Address{}, nil, fmt.Errorf("%w: the worker address is truncated or damaged", ucs.ErrInvalid)
	}
	return a, r.rest, nil
}

type addressReader struct {
	reader
	layout Layout
	v2     bool
	recent bool // the address names a release after 1.18
}

// wide reads a bit field that, in version 2, overflows into the next byte.
func (r *addressReader) wide(b, mask byte) byte {
	if r.v2 && b&mask == mask {
		return r.u8()
	}
	return b & mask
}

func (r *addressReader) device(a *Address) (final bool) {
	domainByte := r.u8()
	domain := r.wide(domainByte, 0x7f)
	lengthByte := r.u8()
	length := r.wide(lengthByte, 0x1f)
	if lengthByte&hasPaths != 0 {
		r.u8()
	}
	if lengthByte&hasSysDevice != 0 {
		r.u8()
	}
	device := r.bytes(int(length))
	r.recent = domainByte&emptyDevice != 0 && domainByte&oldDomainFlags == 0 && domain&releaseMask != release18
	for done := domainByte&emptyDevice != 0; !done && !r.short; {
		e := Entry{Domain: domain, Device: device}
		done = r.entry(&e)
		a.Entries = append(a.Entries, e)
		r.short = r.short || len(a.Entries) > MaxEntries
	}
	return lengthByte&last != 0
}

func (r *addressReader) entry(e *Entry) (final bool) {
	e.Name = r.u16()
	if r.v2 {
		r.compactAttributes(e)
	} else {
		for _, f := range []*float32{&e.Overhead, &e.Bandwidth, &e.Latency} {
			*f = math.Float32frombits(r.u32())
		}
		e.Caps = Caps(r.u32())
	}
	if r.layout == InWireup {
		r.u8()
	}
	lengthByte := r.u8()
	e.Interface = r.bytes(int(r.wide(lengthByte, 0x3f)))
	for more := lengthByte&hasEndpoints != 0; more && !r.short; {
		address, lane := r.counted(), r.u8()
		e.Endpoints = append(e.Endpoints, LaneAddress{Lane: lane &^ last, Address: address})
		more = lane&last == 0
	}
	return lengthByte&last != 0
}

// compactCaps gives the meaning of each bit of version 2's capabilities.
var compactCaps = [...]Caps{0: CapDial, 1: CapMessages, 3: CapPut, 4: CapGet, 8: CapAtomic32, 9: CapAtomic64}

func (r *addressReader) compactAttributes(e *Entry) {
	e.Overhead = fp8(r.u8(), 1e-9)
	e.Bandwidth = fp8(r.u8(), 512<<20)
	e.Latency = fp8(r.u8(), 16e-9)
	e.Caps = Caps(r.u8()) // the priority
	r.u16()               // the segment size
	bits := r.u16()
	for i, c := range compactCaps {
		if bits>>i&1 != 0 {
			e.Caps |= c
		}
	}
}

// fp8 decodes a float whose low nibble is the exponent.
func fp8(b byte, unit float64) float32 {
	if b&0xf == 0 {
		return 0
	}
	return float32(math.Ldexp(unit*(1+float64(b>>4)/16), int(b&0xf)-1))
}

// OwnNameChecksum is [NameChecksum] for a transport that does not speak UCX's format.
func OwnNameChecksum(name string) uint16 { return NameChecksum("ucxgo/" + name) }
