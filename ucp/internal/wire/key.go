package wire

import (
	"fmt"
	"iter"
	"math"
	"math/bits"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Key is an exported region: UCX's packed key (src/ucp/core/ucp_rkey.c), whose
// first slot holds the bounds that C's lacks.
type Key struct {
	Context      uint64
	Base, Length uint64
	Access       uct.Access
	Type         uct.MemoryType
	AtomicDomain uint8
	Domains      []DomainKey // ascending, from FirstDomain
	// OnRequest has the further domains whose keys the owner gives for an [AskKey].
	OnRequest DomainSet
	// Padded is set if the atomic domain reaches on to the next multiple of 8 bytes.
	Padded bool
	// File is the key in the domain that lets peers map the region's file, if one does. It is not
	// among Domains, so that the first release, which a truncated file would kill, does not see it.
	File DomainKey
}

// DomainSet has bit n for domain n.
type DomainSet uint64

// OnlyDomain returns the set of one domain.
func OnlyDomain(domain uint8) DomainSet { return 1 << domain }

// Has reports whether a domain is in the set.
func (s DomainSet) Has(domain uint8) bool { return s>>domain&1 != 0 }

// Len returns the number of domains.
func (s DomainSet) Len() int { return bits.OnesCount64(uint64(s)) }

// All yields the domains in ascending order.
func (s DomainSet) All() iter.Seq[uint8] {
	return func(yield func(uint8) bool) {
		for left := uint64(s); left != 0 && yield(uint8(bits.TrailingZeros64(left))); {
			left &= left - 1
		}
	}
}

// DomainKey is a region's key in one memory domain.
type DomainKey struct {
	Domain uint8
	Key    []byte
}

const (
	keySealAt   = 8 + 1 + 1
	noSysDevice = 0xff
)

// For returns the key for a domain.
func (k *Key) For(domain uint8) ([]byte, bool) {
	for _, d := range k.Domains {
		if d.Domain == domain {
			return d.Key, true
		}
	}
	if len(k.File.Key) > 0 && k.File.Domain == domain {
		return k.File.Key, true
	}
	return nil, false
}

// Encode returns the packed key.
func (k *Key) Encode() []byte {
	own := append(appendWords(make([]byte, sealSize), k.Context, k.Base, k.Length), byte(k.Access), k.AtomicDomain)
	if k.OnRequest != 0 || k.Padded || len(k.File.Key) > 0 { // the first release neither writes nor reads more
		own = appendFlag(appendWords(own, uint64(k.OnRequest)), k.Padded)
	}
	if len(k.File.Key) > 0 {
		own = append(append(own, k.File.Domain, byte(len(k.File.Key))), k.File.Key...)
	}
	all := Key{Type: k.Type, Domains: append([]DomainKey{{ownDomain, own}}, k.Domains...)}
	return seal(all.EncodeC(), keySealAt)
}

// KeyBase returns the Base of a key without checking anything else, or 0.
func KeyBase(b []byte) uint64 {
	r := reader{rest: b}
	r.bytes(keySealAt + sealSize + 8)
	return r.u64()
}

// ParseKey reads what Encode made.
func ParseKey(b []byte) (*Key, error) {
	r := reader{rest: b}
	present := r.u64()
	k := &Key{Type: uct.MemoryType(r.u8())}
	own := reader{rest: r.counted()}
	own.bytes(sealSize)
	k.Context, k.Base, k.Length = own.u64(), own.u64(), own.u64()
	k.Access, k.AtomicDomain = uct.Access(own.u8()), own.u8()
	if len(own.rest) > 0 {
		k.OnRequest, k.Padded = DomainSet(own.u64()), own.u8() == 1
	}
	if len(own.rest) > 0 {
		k.File = DomainKey{Domain: own.u8(), Key: own.counted()}
	}
	for d := uint8(ownDomain + 1); d < MaxDomains; d++ {
		if present>>d&1 != 0 {
			k.Domains = append(k.Domains, DomainKey{Domain: d, Key: r.counted()})
		}
	}
	bounded := k.Length > 0 && k.Length <= math.MaxInt64 && k.Base+k.Length > k.Base
	if r.short || own.short || !bounded || !sealed(b, keySealAt) {
		return nil, fmt.Errorf("%w: the key is truncated, damaged, or not from Memory.Export", ucs.ErrInvalid)
	}
	return k, nil
}
