package nixl

import (
	"fmt"
	"slices"
)

// Kind is a kind of memory, NIXL's nixl_mem_t.
type Kind uint32

// The kinds that the UCX backend serves.
const (
	DRAM Kind = 0 // the host's
	VRAM Kind = 1 // a GPU's
)

func (k Kind) String() string {
	switch k {
	case DRAM:
		return "DRAM"
	case VRAM:
		return "VRAM"
	default:
		return fmt.Sprint("kind ", uint32(k))
	}
}

// Desc describes a range of an agent's memory.
type Desc struct {
	Address, Length uint64
	// Device is the number that the owner has registered the memory with, such as its GPU's.
	Device uint64
}

const descSize = 24

func (d Desc) appendTo(b []byte) []byte {
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(b, d.Address), d.Length), d.Device)
}

func parseDesc(b []byte) Desc { return Desc{le.Uint64(b), le.Uint64(b[8:]), le.Uint64(b[16:])} }

// DescList is ranges of one kind of memory, as NIXL's nixlXferDList is. Programs send each
// other its binary form, often in a notification.
type DescList struct {
	Kind  Kind
	Descs []Desc
}

// The forms of a list: of bare descriptors, and of regions with their keys.
const (
	bareList  = "nixlBDList"
	keyedList = "nixlSDList"
)

func (r record) listHead(form string, kind Kind, n int) record {
	return r.text("nixlDList", form).field("t", le.AppendUint32(nil, uint32(kind))).count("n", n)
}

func (s *scanner) listHead(form string) (kind Kind, n int) {
	s.expect("nixlDList", form)
	return Kind(le.Uint32(s.sized("t", 4))), s.count("n", descSize)
}

// MarshalBinary returns the list as NIXL serializes it. It never fails.
func (l DescList) MarshalBinary() ([]byte, error) {
	r := newRecord().listHead(bareList, l.Kind, len(l.Descs))
	if len(l.Descs) == 0 {
		return r, nil
	}
	all := make([]byte, 0, len(l.Descs)*descSize)
	for _, d := range l.Descs {
		all = d.appendTo(all)
	}
	return r.field("", all), nil
}

// UnmarshalBinary reads a list that NIXL has serialized. Python's get_serialized_descs puts a
// pickle around that, which the caller must take off.
func (l *DescList) UnmarshalBinary(data []byte) error {
	s := scan("descriptor list", data)
	kind, n := s.listHead(bareList)
	list := DescList{Kind: kind}
	if n > 0 {
		for b := range slices.Chunk(s.sized("", n*descSize), descSize) {
			list.Descs = append(list.Descs, parseDesc(b))
		}
	}
	if s.err == nil {
		*l = list
	}
	return s.err
}
