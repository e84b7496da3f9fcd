package nixl

import "time"

// SetSocketLimits must come before any use of the socket.
func (a *Agent) SetSocketLimits(timeout time.Duration, callers int) {
	a.limits = socketLimits{timeout, callers}
}

// Pretend counts bytes as held by peers.
func (a *Agent) Pretend(held int) { a.held += held }

// EncodeNotification returns the payload that carries one.
var EncodeNotification = encodeNotification

// Listing is a region for [ForgeMetadata].
type Listing struct {
	Backend string
	Kind    Kind
	Desc    Desc
	Key     []byte
}

// ForgeMetadata gives each region a section of its own. Without an address, it is partial.
func ForgeMetadata(name string, address []byte, regions ...Listing) []byte {
	r := newRecord().text("Agent", name).count("Conns", min(len(address), 1))
	if len(address) > 0 {
		r = r.text("t", ucxBackend).field("c", address)
	}
	r = r.text("", "MemSection").count("nixlSecElms", len(regions))
	for _, l := range regions {
		r = r.text("bknd", l.Backend).listHead(keyedList, l.Kind, 1).field("", l.Desc.appendTo(nil), l.Key)
	}
	return r
}

// Listing returns the region as Go peers see it.
func (m *Memory) Listing() Listing { return Listing{goBackend, DRAM, m.desc, m.key} }

// Address is that of the agent's worker.
func (a *Agent) Address() []byte { return a.worker.Address() }

// Reading is the bytes of long notifications that are being read. No Receive may be running.
func (a *Agent) Reading() int { return a.inbox.reading }
