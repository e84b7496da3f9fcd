package ud

import (
	"fmt"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/uctext/probing"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// A connection takes three packets, of which the first two have PSN 1:
//
//	request ->
//	         <- reply
//	ack or message ->     Accept
//
// Accept waits for the third, which only the real, living dialer sends. So a
// request that comes late, even after its connection has ended, leads nowhere.
const (
	// maxAnswering bounds the requests that wait for their third packet.
	maxAnswering = 4096
	// maxEndpoints keeps most ids free, so that one is soon found and late reused.
	maxEndpoints = 1 << 22
	// maxLingering is how many ended endpoints can still repeat their last ack.
	maxLingering = 256
	// ownSerial marks our requests. C UCX counts from 0, and takes two requests
	// that cross with the same number for one connection.
	ownSerial = 1 << 31
)

// requestKey is how UCX identifies a connection request.
type requestKey struct {
	peer   *peer
	serial uint32
	path   uint8
}

func (i *iface) Dial(address uct.Address, h uct.Handler) (uct.Endpoint, error) {
	if i.err != nil {
		return nil, i.err
	}
	qpn, err := parseQPN(address.Interface)
	if err != nil {
		return nil, err
	}
	own := i.fit(i.view.AddressFor(address.Device))
	p, err := i.findPeer(address.Device, qpn, own.GID)
	if err != nil {
		return nil, err
	}
	defer p.release()
	e, err := i.newEndpoint(p)
	if err != nil {
		return nil, err
	}
	i.lastSerial++
	e.handler, e.serial = h, ownSerial|i.lastSerial
	e.enqueueControl(&control{
		kind: kindRequest, endpoint: e.id, qpn: i.queue.number, serial: e.serial, device: own.Encode(),
	})
	e.push()
	i.queue.post()
	return e, nil
}

func parseQPN(address []byte) (uint32, error) {
	if len(address) != qpnSize {
		return 0, fmt.Errorf("%w: a UD interface address has %d bytes, not %d", ucs.ErrInvalid, qpnSize, len(address))
	}
	return uint24(address), nil
}

// newEndpoint hands out ids in turn from a random start, so that a packet for an
// endpoint that is gone, or for an earlier owner of our QP number, finds none.
func (i *iface) newEndpoint(p *peer) (*endpoint, error) {
	if len(i.endpoints) >= maxEndpoints {
		return nil, fmt.Errorf("%w: a UD interface holds at most %d endpoints", ucs.ErrLimit, maxEndpoints)
	}
	if err := p.prepare(); err != nil {
		return nil, err
	}
	for taken := true; taken; taken = i.endpoints[i.lastID] != nil {
		i.lastID = (i.lastID + 1) % noEndpoint
	}
	e := &endpoint{iface: i, peer: p, id: i.lastID, peerID: noEndpoint, window: newWindow(i.maxWindow)}
	i.endpoints[e.id] = e
	p.users++
	return e, nil
}

func (e *endpoint) enqueueControl(c *control) {
	flags := uint32(flagControl)
	if c.kind == kindReply {
		flags |= flagAckRequest
	}
	p := e.enqueue(flags, controlSize+len(c.device))
	p.body = c.append(p.body)
}

func (i *iface) onRequest(c *control, from *origin) {
	if len(c.device) > uct.MaxDeviceAddress {
		i.counts[rxMalformed]++
		return
	}
	p, err := i.findPeer(c.device, c.qpn, from.to)
	if err == nil {
		defer p.release()
		err = i.answer(p, c, from)
	}
	if err != nil {
		i.counts[rxRefused]++
		i.log.Debug("UD connection request dropped", zap.Error(err))
	}
}

func (i *iface) answer(p *peer, c *control, from *origin) error {
	if !p.sent(from) {
		return fmt.Errorf("%w: it came from QP %#x at LID %d, GID %v, which is not the address in it",
			ucs.ErrInvalid, from.qpn, from.lid, from.gid)
	}
	key := requestKey{p, c.serial, c.path}
	if e := i.indexed[key]; e != nil {
		i.counts[rxDuplicates]++
		if e.state == answering {
			e.rewind()
		}
		return nil
	}
	if i.answering >= maxAnswering || p.handle == nil && i.resolver.Pending() >= maxAnswering {
		return fmt.Errorf("%w: %d others are unconfirmed", ucs.ErrLimit, maxAnswering)
	}
	e, err := i.newEndpoint(p)
	if err != nil {
		return err
	}
	e.state, e.peerID, e.serial, e.path, e.received = answering, c.endpoint, c.serial, c.path, 1
	i.indexed[key], e.indexed = e, true
	i.answering++
	e.enqueueControl(&control{kind: kindReply, endpoint: e.id})
	e.schedule()
	return nil
}

func (e *endpoint) onReply(h header, c *control) bool {
	switch {
	case e.state == dialing && h.ack == 1:
		e.state, e.peerID, e.received = connected, c.endpoint, 1
		e.onAck(h.ack)
		if handler, ok := e.handler.(probing.Handler); ok {
			handler.Answered()
		}
	case c.endpoint == e.peerID:
		e.iface.counts[rxDuplicates]++
	default:
		return false
	}
	e.debt |= oweAck
	return true
}

// Dialing implements [probing.Endpoint].
func (e *endpoint) Dialing() bool { return e.state == dialing }

// onConfirmation reports whether a packet has completed the connection.
func (e *endpoint) onConfirmation(h header) bool {
	if h.ack != 1 {
		return false
	}
	e.iface.answering--
	e.state = connected
	if e.handler = e.iface.params.Accept(e); e.handler == nil {
		_ = e.Close() // it cannot fail
	}
	return e.state == connected
}

func (i *iface) unindex(e *endpoint) {
	if e.state == answering {
		i.answering--
	}
	if e.indexed {
		delete(i.indexed, requestKey{e.peer, e.serial, e.path})
		e.indexed = false
	}
}

// linger keeps an ended endpoint until enough others have ended.
func (i *iface) linger(e *endpoint) {
	place := &i.lingering[i.nextLingering]
	if *place != nil {
		i.forget(*place)
	}
	*place, i.nextLingering = e, (i.nextLingering+1)%maxLingering
}

func (i *iface) forget(e *endpoint) {
	delete(i.endpoints, e.id)
	e.debt = 0
	e.peer.release()
}
