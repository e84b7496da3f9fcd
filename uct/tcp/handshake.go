package tcp

import (
	"fmt"
	"net/netip"

	"github.com/ucxgo/ucxgo/internal/uctext/probing"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// There are three ways to connect, and each begins with the magic number.
//
//   - Dial: a greeting that names the interface we want, and a request. The answer is
//     a greeting with the id of whoever got them, and an ack.
//   - DialC: a numbered request, and an ack. If two with one number cross, the socket
//     that the lower address dialed survives.
//   - Connect: the lower address sends a request with the other's key. There is no ack.
type handshake struct {
	native   bool
	expect   uint64 // the id that the peer has yet to greet us with
	pairing  pairing
	claimed  bool // DialC has returned this endpoint
	answered bool // we have acknowledged a request
	key      uint64
}

// dial connects, and sends the magic number and then opening.
func (e *endpoint) dial(to netip.AddrPort, opening []byte) error {
	i := e.iface
	if i.listener < 0 {
		return ucs.ErrClosed
	}
	fd, err := i.stack.connect(i.at.Addr(), to)
	if err == nil {
		err = e.attach(fd)
	}
	if err != nil {
		return setupError("connecting to "+to.String(), err)
	}
	e.peer = to
	e.out.data = append(le.AppendUint64(e.pending(), magic), opening...)
	e.write(nil)
	return nil
}

func (i *iface) dial(to netip.AddrPort, h uct.Handler, shake handshake, opening []byte) (*endpoint, error) {
	e := i.newEndpoint(h, dialing)
	e.handshake = shake
	if err := e.dial(to, opening); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (i *iface) Dial(peer uct.Address, h uct.Handler) (uct.Endpoint, error) {
	t, err := i.resolve(peer)
	if err != nil {
		return nil, err
	}
	if t.id == 0 {
		return nil, fmt.Errorf("%w: %s is not an interface of ucxgo", ucs.ErrInvalid, t.at)
	}
	// Should C get this by mistake, the number matches no endpoint of its own.
	opening := request{number: randomID(), from: i.at}.append(appendGreeting(nil, t.id))
	e, err := i.dial(t.at, h, handshake{native: true, expect: t.id}, opening)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *endpoint) opened() {
	if h, ok := e.handler.(probing.Handler); ok && e.state == dialing {
		h.Answered()
	}
	e.state, e.silence = open, 0
	e.updateEvents()
}

// Dialing implements [probing.Endpoint].
func (e *endpoint) Dialing() bool { return e.state == dialing }

// onKeepalive ignores all but the greetings of a handshake.
func (e *endpoint) onKeepalive(body []byte) {
	id, ok := parseGreeting(body)
	switch {
	case !ok:
	case e.state == dialing && id == e.expect:
		e.expect = 0
	case e.state == dialing:
		e.wrongAnswerer()
	case e.state == awaitRequest && !e.native:
		e.native = true
		e.out.data = appendGreeting(e.pending(), e.iface.id)
		if e.write(nil); id != e.iface.id {
			e.violation("a greeting for another worker")
		}
	}
}

func (e *endpoint) wrongAnswerer() {
	e.fail(fmt.Errorf("%w: whoever answers at %s is not the peer", ucs.ErrUnreachable, e.peer))
}

func (e *endpoint) onConnect(body []byte) {
	var event uint32
	if len(body) >= 4 {
		event = le.Uint32(body)
	}
	r, valid := parseRequest(body, e.iface.at.Addr().Is4())
	isAck := event&^eventRequest == eventAck
	switch {
	case event == eventRequest && valid && e.state == awaitRequest:
		e.onRequest(r)
	case event == eventRequest && valid && e.state == open && !e.answered: // the peer shares our socket
		e.answer(eventAck)
	case isAck && e.state == dialing && e.expect != 0:
		e.wrongAnswerer()
	case isAck && e.state == dialing:
		e.opened()
	case (isAck || event == eventFin) && e.state == open: // after its fin, C still reads
	default:
		e.violation("an unexpected connection event %d", event)
	}
}

func (e *endpoint) answer(event uint32) {
	e.answered = true
	e.out.data = appendWord(e.pending(), idConnect, event)
	e.write(nil)
}

func (e *endpoint) onRequest(r request) {
	i, p := e.iface, pairing{r.from, r.number}
	ours := i.numbered[p]
	switch {
	case r.paired:
		if ours = i.keyed[r.number]; ours == nil {
			e.violation("a request for no endpoint of ours")
			return
		}
		delete(i.keyed, r.number)
		ours.peer = r.from
		ours.adopt(e)
		ours.parse()
	case e.native || r.from == i.at:
		e.admit(r.from)
	case ours == nil || !ours.claimed:
		e.pairing, i.numbered[p] = p, e
		e.admit(r.from)
	case ours.state == dialing && r.from.Compare(i.at) < 0:
		ours.adopt(e)
		ours.answer(eventAck | eventRequest)
		ours.parse()
	default: // if we hung up, C would dial again
		e.state = crossed
	}
}

func (e *endpoint) admit(from netip.AddrPort) {
	e.iface.forgetStranger(e)
	e.peer = from
	e.opened()
	h := e.iface.params.Accept(e)
	if h == nil {
		e.close()
		return
	}
	e.setHandler(h)
	e.answer(eventAck)
}
