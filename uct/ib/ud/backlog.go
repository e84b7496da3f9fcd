package ud

import "github.com/ucxgo/ucxgo/uct"

const (
	smallPacket = 256 // bytes
	// ownShare is how many packets an endpoint may hold whatever the others do.
	ownShare = 4
)

// packet is something sent and not yet acknowledged.
type packet struct {
	next    *packet
	body    []byte
	flushes []uct.Completion // that wait for its ack
	flags   uint32
	psn     psn
}

// backlog lends packets to an interface's endpoints. They are plain memory, and
// each transmission copies one, so a silent peer holds on to nothing that is
// locked or that another peer needs.
type backlog struct {
	budget int
	lent   int
	large  int // bytes
	spare  [2][]*packet
}

// admits reports whether an endpoint that holds so many packets may have one
// more. None gets more than it leaves to the rest.
func (b *backlog) admits(held int) bool { return held < max(ownShare, b.budget-b.lent) }

func (b *backlog) class(size int) (spare *[]*packet, capacity int) {
	if size <= smallPacket {
		return &b.spare[0], smallPacket
	}
	return &b.spare[1], b.large
}

func (b *backlog) take(size int) *packet {
	b.lent++
	spare, capacity := b.class(size)
	last := len(*spare) - 1
	if last < 0 {
		return &packet{body: make([]byte, 0, capacity)}
	}
	p := (*spare)[last]
	*spare = (*spare)[:last]
	return p
}

func (b *backlog) give(p *packet) {
	b.lent--
	if spare, _ := b.class(cap(p.body)); len(*spare) < b.budget {
		clear(p.flushes)
		*p = packet{body: p.body[:0], flushes: p.flushes[:0]}
		*spare = append(*spare, p)
	}
}
