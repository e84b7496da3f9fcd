package wire

import (
	"bytes"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

// Domain numbers with a fixed meaning. The transports' own follow.
const (
	ownDomain   = 0 // ucxgo's additions; in an atomic domain's place, the CPU
	CPUDomain   = ownDomain
	NoDomain    = 1 // interfaces that register no memory
	FirstDomain = 2
	MaxDomains  = 64
)

// Token is the secret in a worker's address that admits a peer.
type Token [16]byte

// EntrySet is a set of indexes of [Address.Entries].
type EntrySet [MaxEntries / 8]byte

// Add puts i into the set.
func (s *EntrySet) Add(i int) { s[i/8] |= 1 << (i % 8) }

// Has reports whether i is in the set.
func (s *EntrySet) Has(i int) bool { return s[i/8]>>(i%8)&1 != 0 }

// WorkerAddress is what applications exchange. ucxgo's fields travel as the
// interface address of a first entry, for a transport that C does not know.
type WorkerAddress struct {
	Address
	Native       bool // made by ucxgo; if not, the fields below are zero
	Context      uint64
	Token        Token
	AtomicDomain uint8
	WireupOnly   EntrySet
}

const (
	// ownName also ends the address, so that one damaged byte cannot make it
	// pass for a C worker's.
	ownName = "ucxgo"
	// addressSealAt follows the header, an empty device and the entry's head.
	addressSealAt = 9 + 2 + 19
)

// Encode returns the address of a ucxgo worker.
func (w *WorkerAddress) Encode() []byte {
	own := le.AppendUint64(make([]byte, sealSize), w.Context)
	own = append(append(own, w.Token[:]...), w.AtomicDomain)
	own = append(own, w.WireupOnly[:]...)
	// C refuses an address in which any entry has no bandwidth.
	first := Entry{Name: NameChecksum(ownName), Domain: ownDomain, Interface: own, Bandwidth: 1}
	all := Address{Worker: w.Worker, Entries: append([]Entry{first}, w.Entries...)}
	return seal(append(appendFurtherDevices(all.Append(nil, Exported), w.Entries), ownName...), addressSealAt)
}

// ParseWorkerAddress reads the address of a ucxgo or C worker.
func ParseWorkerAddress(b []byte) (*WorkerAddress, error) {
	a, rest, err := ParseAddress(b, Exported)
	if err != nil {
		return nil, err
	}
	w := &WorkerAddress{Address: a}
	w.Native = len(a.Entries) > 0 && a.Entries[0].Name == NameChecksum(ownName)
	if !w.Native && !bytes.HasSuffix(b, []byte(ownName)) {
		w.Address, err = parseAddressOfC(b, Exported)
		return w, err
	}
	if w.Native && sealed(b, addressSealAt) {
		r := reader{rest: a.Entries[0].Interface}
		r.bytes(sealSize)
		w.Entries, w.Context = a.Entries[1:], r.u64()
		copy(w.Token[:], r.bytes(len(w.Token)))
		w.AtomicDomain = r.u8()
		copy(w.WireupOnly[:], r.bytes(len(w.WireupOnly)))
		if !r.short && parseFurtherDevices(rest, w.Entries) {
			return w, nil
		}
	}
	return nil, fmt.Errorf("%w: the worker address fails its length or checksum test", ucs.ErrInvalid)
}
