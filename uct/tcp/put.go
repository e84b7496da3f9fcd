package tcp

import (
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucs"
)

// TakesPuts implements [bulk.PutTaker].
func (*iface) TakesPuts() {}

// put is one of C's, whose bytes follow its frame. It is the [bulk.Placer] of those that have
// yet to be read. Only C sends any that is not empty.
type put struct {
	endpoint        *endpoint
	target          bulk.PutTarget
	address, length uint64
	serial          uint32
}

// onPut takes a put's frame, and those of its bytes that have come with it.
func (e *endpoint) onPut(body []byte) {
	in := &e.in
	p := &in.put
	*p = put{endpoint: e, address: le.Uint64(body), length: le.Uint64(body[8:]), serial: le.Uint32(body[16:])}
	if p.length == 0 {
		p.end(true)
		return
	}
	var buf []byte
	if target, ok := e.handler.(bulk.PutTarget); ok {
		p.target, buf = target, target.BeginPut(p.address, p.length)
	}
	if buf == nil {
		p.end(false)
		return
	}
	n := min(len(buf), len(in.data)-in.used)
	err := fault.Copy(buf[:n], in.data[in.used:][:n])
	p.Release()
	if err != nil || n == len(buf) {
		in.used += n
		p.end(err == nil)
		return
	}
	in.placer, in.missing, in.dropped, in.used = p, len(buf)-n, false, len(in.data)
}

func (p *put) Place(uint8, []byte, int) (skip int, buf []byte) {
	return 0, p.target.BeginPut(p.address, p.length)
}

func (p *put) Release() { p.target.EndPut() }

func (p *put) Placed(_ uint8, _ []byte, _ int, whole bool) { p.end(whole) }

// end answers the put. C has no negative answer.
func (p *put) end(stored bool) {
	e := p.endpoint
	if stored {
		e.ackOwed, e.ackSerial = true, p.serial
		return
	}
	e.fail(fmt.Errorf("%w: the connection to %s was ended, as C cannot be told that its put of %d bytes was refused",
		ucs.ErrPeerFailed, e.peerName(), p.length))
}
