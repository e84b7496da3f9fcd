package cperf

import (
	"errors"
	"io"
)

// Kind is the kind of a [Step].
type Kind string

// The kinds of step.
const (
	KindBarrier Kind = "barrier" // C progresses its worker while it waits in this one, and in no other
	KindOffer   Kind = "offer"
	KindStatus  Kind = "status"
)

// The statuses that are no failure.
const (
	StatusOK   = 0
	StatusMore = 1 // the warm-up goes on while either side says so
)

// A Step is one that both sides take: each writes its own, and then reads the other's.
type Step struct {
	Kind   Kind
	Status int8 // a ucs_status_t

	// An offer has a worker's address and, for RMA, the key and address of a buffer.
	Address, Key []byte
	Buffer       uint64
}

// A barrier is these four bytes. The other steps begin with their length, in eight.
const barrier = 0xdeadbeef

// The offsets in an offer, which is ucx_perf_ep_info_t and then the address and the key.
const (
	atAddressSize = 0
	atOfferSize   = 8
	atKeySize     = 24
	atBuffer      = 32
	atAddress     = 40
	maxOffer      = 4096

	// MaxOffered is the room that C has for an address and a key together.
	MaxOffered = maxOffer - atAddress
)

// ErrGarbled means that some bytes are no step.
var ErrGarbled = errors.New("it does not speak the protocol of ucx_perftest 1.22")

// Encode returns s as it travels.
func (s *Step) Encode() []byte {
	switch s.Kind {
	case KindBarrier:
		return le.AppendUint32(nil, barrier)
	case KindStatus:
		return append(le.AppendUint64(nil, 1), byte(s.Status))
	default:
		body := append(append(make([]byte, atAddress), s.Address...), s.Key...)
		le.PutUint64(body[atAddressSize:], uint64(len(s.Address)))
		le.PutUint64(body[atOfferSize:], uint64(len(body)))
		le.PutUint64(body[atKeySize:], uint64(len(s.Key)))
		le.PutUint64(body[atBuffer:], s.Buffer)
		return append(le.AppendUint64(nil, uint64(len(body))), body...)
	}
}

// ReadStep reads the peer's next step.
func ReadStep(r io.Reader) (Step, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return Step{}, err
	}
	size := le.Uint32(head[:])
	switch {
	case size == barrier:
		return Step{Kind: KindBarrier}, nil
	case size != 1 && size <= atAddress, size > maxOffer:
		return Step{}, ErrGarbled
	}
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return Step{}, err
	}
	if le.Uint32(head[:]) != 0 {
		return Step{}, ErrGarbled
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return Step{}, err
	}
	if size == 1 {
		return Step{Kind: KindStatus, Status: int8(body[0])}, nil
	}
	return parseOffer(body)
}

func parseOffer(body []byte) (Step, error) {
	rest, split := body[atAddress:], le.Uint64(body[atAddressSize:])
	if split == 0 || split > uint64(len(rest)) || le.Uint64(body[atKeySize:]) != uint64(len(rest))-split {
		return Step{}, ErrGarbled
	}
	return Step{Kind: KindOffer, Address: rest[:split], Key: rest[split:], Buffer: le.Uint64(body[atBuffer:])}, nil
}
