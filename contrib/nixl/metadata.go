package nixl

import (
	"bytes"
	"fmt"

	"github.com/ucxgo/ucxgo/ucs"
)

const maxMetadata = 16 << 20

// The backends whose sections we read. A ucxgo worker cannot import the keys that C can, so
// we list each region under a second backend too, which NIXL does not know and passes over.
const (
	ucxBackend = "UCX"
	goBackend  = "ucxgo"
)

// place names a region among an agent's.
type place struct {
	kind Kind
	Desc
}

// listing is a region in metadata.
type listing struct {
	place
	key []byte
	// native is set if the key is for [ucp.Endpoint.Import], and not for ImportC.
	native bool
}

// metadata is what an agent tells its peers.
type metadata struct {
	name    string
	address []byte // nil if it only adds regions to earlier metadata
	regions []listing
}

// encodeAgent writes the start of our metadata.
func encodeAgent(name string, address []byte) []byte {
	return newRecord().text("Agent", name).count("Conns", 1).text("t", ucxBackend).field("c", address)
}

// encodeSections writes the rest.
func encodeSections(memory []*Memory) []byte {
	r := record(nil).text("", "MemSection")
	if len(memory) == 0 { // NIXL refuses a section that is empty
		return r.count("nixlSecElms", 0)
	}
	r = r.count("nixlSecElms", 2).text("bknd", ucxBackend).listHead(keyedList, DRAM, len(memory))
	for _, m := range memory {
		r = r.field("", m.desc.appendTo(nil), m.cKey)
	}
	r = r.text("bknd", goBackend).listHead(keyedList, DRAM, len(memory))
	for _, m := range memory {
		r = r.field("", m.desc.appendTo(nil), m.key)
	}
	return r
}

// parseMetadata returns a result that shares no bytes with b.
func parseMetadata(b []byte) (metadata, error) {
	if len(b) > maxMetadata {
		return metadata{}, fmt.Errorf("%w: metadata of %d bytes, where the most is %d", ucs.ErrLimit, len(b), maxMetadata)
	}
	s := scan("metadata", b)
	m := metadata{name: string(s.field("Agent"))}
	backends := s.count("Conns", 1)
	for i := 0; i < backends && s.err == nil; i++ {
		if backend, address := s.field("t"), s.field("c"); string(backend) == ucxBackend {
			m.address = bytes.Clone(address)
		}
	}
	s.expect("", "MemSection")
	for n := s.count("nixlSecElms", 1); n > 0 && s.err == nil; n-- {
		m.scanSection(s)
	}
	if s.err != nil {
		return metadata{}, s.err
	}
	if err := checkName(m.name); err != nil {
		return metadata{}, err
	}
	if backends > 0 && m.address == nil {
		return metadata{name: m.name}, fmt.Errorf("%w: the peer has no UCX backend", ucs.ErrUnsupported)
	}
	return m, nil
}

func (m *metadata) scanSection(s *scanner) {
	backend := string(s.field("bknd"))
	kind, n := s.listHead(keyedList)
	for ; n > 0 && s.err == nil; n-- {
		b := s.field("")
		if len(b) < descSize {
			s.failf("a region has only %d bytes", len(b))
			return
		}
		switch d := parseDesc(b); {
		case backend != ucxBackend && backend != goBackend, d.Length == 0:
		case d.Address+d.Length < d.Address:
			s.failf("no region has %d bytes at %#x", d.Length, d.Address)
		default:
			m.regions = append(m.regions, listing{place{kind, d}, bytes.Clone(b[descSize:]), backend == goBackend})
		}
	}
}
