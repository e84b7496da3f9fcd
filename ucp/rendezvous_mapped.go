package ucp

import (
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// Up to maxMappedMessage, a child op costs much beside the copy that it stands for. So a
// part of such a message has none, if the peer's end of it lies in a mapped region.
const maxMappedMessage = 256 << 10

// mappedPart is such a part, waiting for its copy. Copies run in batches, as each
// one empties the CPU's first cache of all else.
type mappedPart struct {
	part
	of     uint64 // the send or receive
	region *Remote
	at     uint64 // in the region
}

// mappedRegion returns the region of a key in a message about o, if the CPU can
// reach length bytes at address there.
func (o *op) mappedRegion(key []byte, need Access, address uint64, length int) *Remote {
	if o.Length > maxMappedMessage || o.data.parts != nil || o.endpoint.foreign {
		return nil
	}
	if r := o.endpoint.mail.regions.byBase[wire.KeyBase(key)]; r != nil && r.mapped(need, address-r.base, length) != nil {
		return r
	}
	return nil
}

// copyLater leaves the copy to [Worker.tidy], as handlers may not call a transport.
func (o *op) copyLater(r *Remote, address uint64, p part) {
	w := o.worker
	w.mappedParts, w.untidy = append(w.mappedParts, mappedPart{p, o.id, r, address - r.base}), true
}

// copyMapped moves the parts that are waiting. More may be added meanwhile.
func (w *Worker) copyMapped() {
	count := len(w.mappedParts)
	w.eachEndpoint(count, func(e *Endpoint) { e.messages.drain() }) // so that the peer copies meanwhile
	for i := range w.mappedParts {
		p := &w.mappedParts[i]
		p.failed = !p.move()
	}
	for i := range count {
		p := &w.mappedParts[i]
		switch e, o := p.region.endpoint, p.owner(); {
		case o != nil:
			o.partEnded(p.part)
			o.step()
		case p.kind == kindPut: // the send has ended
			e.abort(p.peerRequest)
		case e.err == nil: // the receive has, and the sender must not wait for it
			e.sendReceipt(wire.IDTaken, wire.Receipt{Request: p.peerRequest, Length: uint64(p.length)})
		}
	}
	w.eachEndpoint(count, func(e *Endpoint) { e.messages.drain() })
	left := copy(w.mappedParts, w.mappedParts[count:])
	clear(w.mappedParts[left:])
	w.mappedParts = w.mappedParts[:left]
	w.posted++
}

// eachEndpoint calls f for the live endpoints of the first count parts.
func (w *Worker) eachEndpoint(count int, f func(*Endpoint)) {
	var last *Endpoint
	for i := range count {
		if e := w.mappedParts[i].region.endpoint; e != last && e.err == nil {
			last = e
			f(e)
		}
	}
}

// owner is nil once the send or receive has ended, and its buffer is the caller's again.
func (p *mappedPart) owner() *op {
	if p.kind == kindGet {
		return p.region.endpoint.exchange(p.of, kindReceive)
	}
	return p.region.endpoint.exchange(p.of, kindSend)
}

// move reports whether all of the part was copied.
func (p *mappedPart) move() bool {
	o, m := p.owner(), p.region.mapped(0, p.at, p.length)
	if o == nil || m == nil {
		return false
	}
	ours, theirs := o.data.single[p.offset:][:p.length], m.Data[p.at:][:p.length]
	if p.kind == kindGet {
		return fault.Copy(ours, theirs) == nil && p.region.stillMapped(m)
	}
	return fault.Copy(theirs, ours) == nil && p.region.stillMapped(m)
}
