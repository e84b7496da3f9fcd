package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	// firstRead is small, so that little of a large payload misses its place.
	firstRead = 8 << 10
	// readBurst bounds the reads of one socket in one Progress.
	readBurst = 16
	// frameBurst bounds the frames that one read delivers. Its caller can then post
	// receives in time, where thousands at once would all be unexpected.
	frameBurst = 16
	placeHead  = frameHeader + bulk.PlaceHead
)

// input is what has been read and not yet delivered.
type input struct {
	data []byte // the start of a buffer, or a small slice during a handshake
	used int
	held bool // it has whole frames, so the socket is left alone

	received uint64 // bytes in all

	// A message or a put that goes straight into the handler's memory.
	placer  bulk.Placer
	put     put
	missing int // bytes
	length  int
	id      uint8
	dropped bool // the handler has taken its memory back, or that faulted
	head    [bulk.PlaceHead]byte
}

func (e *endpoint) releaseInput() {
	e.iface.stack.recycle(e.in.data)
	e.in.data, e.in.used = nil, 0
}

// space returns where the next bytes go. A stranger gets no more than a handshake needs.
func (e *endpoint) space() []byte {
	in := &e.in
	rest := in.data[in.used:]
	switch {
	case e.state == open && cap(in.data) < len(buffer{}):
		b := e.iface.stack.buffers.Get().(*buffer)
		in.data = b[:copy(b[:], rest)]
	case in.data == nil:
		in.data = make([]byte, 0, 2*(frameHeader+maxControl))
	case in.used > 0:
		in.data = append(in.data[:0], rest...)
	}
	in.used = 0
	return in.data[len(in.data):cap(in.data)]
}

// read delivers what the socket has, and returns 0 if that was nothing.
func (e *endpoint) read() (work int) {
	in := &e.in
	more := !in.held
	if in.held {
		work++
		e.parse()
	}
	for ; more; more = more && !in.held && work < readBurst && !e.paused && e.fd >= 0 {
		place, space := e.place(), e.space()
		switch {
		case len(place) > maxMessage: // a put, which must not make one Progress any longer
			place, space = place[:maxMessage], nil
		case place != nil:
			space = space[:placeHead]
		case in.missing > 0:
			space = space[:min(in.missing, len(space))]
		case work == 0 && len(in.data) == 0:
			space = space[:min(firstRead, len(space))]
		}
		n, errno := receive(e.fd, place, space)
		if place != nil {
			in.placer.Release()
		}
		if errno == unix.EAGAIN {
			break
		}
		work++
		if errno == unix.EFAULT && place != nil { // the bytes are still in the socket
			in.dropped = true
			continue
		}
		if errno != 0 || n == 0 {
			e.lost(errno)
			return work
		}
		more = n == len(place)+len(space)
		in.received += uint64(n)
		placed := min(n, in.missing)
		in.data = in.data[:len(in.data)+n-placed]
		if in.missing -= placed; placed > 0 && in.missing == 0 {
			in.placer.Placed(in.id, in.head[:], in.length, !in.dropped)
		}
		e.parse()
	}
	if in.used == len(in.data) {
		e.releaseInput()
	}
	e.payAck()
	return work
}

// place returns the handler's memory for the missing bytes, if it still wants them.
func (e *endpoint) place() []byte {
	in := &e.in
	if in.missing == 0 || in.dropped {
		return nil
	}
	_, buf := in.placer.Place(in.id, in.head[:], in.length)
	if in.dropped = buf == nil; in.dropped {
		return nil
	}
	return buf[len(buf)-in.missing:]
}

// parse handles whole frames of the input, and leaves the rest to the reactor.
func (e *endpoint) parse() {
	in := &e.in
	if e.state == awaitMagic {
		if len(in.data) < 8 {
			return
		}
		if in.used, e.state = 8, awaitRequest; le.Uint64(in.data) != magic {
			e.violation("something other than UCX's protocol")
		}
	}
	in.held = false
	for frames := 0; len(in.data)-in.used >= frameHeader; frames++ { // an endpoint that has ended has no input
		b := in.data[in.used:]
		id, length, body := b[0], int(le.Uint32(b[1:])), b[frameHeader:]
		switch {
		case e.state != open && (id != idConnect && id != idKeepalive || length > maxControl):
			e.violation("frame %d of %d bytes before the end of the handshake", id, length)
		case length > maxMessage:
			e.violation("a frame of %d bytes; the most is %d, as with C's default UCX_TCP_RX_SEG_SIZE", length, maxMessage)
		case len(body) < length:
			e.startPlacing(id, body, length)
			return
		case frames >= frameBurst && e.state == open:
			if in.held = true; !e.behind {
				e.behind = true
				e.reactor.behind = append(e.reactor.behind, e)
			}
			return
		case id <= uct.MaxMessageID:
			in.used += frameHeader + length
			e.handler.Receive(id, body[:length:length])
		default:
			in.used += frameHeader + length
			e.onControl(id, body[:length])
		}
	}
}

func (e *endpoint) startPlacing(id uint8, start []byte, length int) {
	if e.placer == nil || id > uct.MaxMessageID || length < largePayload || len(start) < bulk.PlaceHead {
		return
	}
	in := &e.in
	skip, buf := e.placer.Place(id, start[:bulk.PlaceHead], length)
	if buf == nil {
		return
	}
	err := fault.Copy(buf[:len(start)-skip], start[skip:])
	e.placer.Release()
	in.placer, in.id, in.head, in.length = e.placer, id, [bulk.PlaceHead]byte(start), length
	in.missing, in.dropped, in.used = length-len(start), err != nil, len(in.data)
}

func (e *endpoint) onControl(id uint8, body []byte) {
	switch {
	case id == idConnect:
		e.onConnect(body)
	case id == idKeepalive:
		e.onKeepalive(body)
	case id == idPut && len(body) == putLength:
		e.onPut(body)
	case id == idPutAck && len(body) == 4:
		serial := le.Uint32(body)
		e.completeFlushes(func(f flush) bool { return int32(serial-f.serial) >= 0 })
	default:
		e.violation("an unknown frame %d of %d bytes", id, len(body))
	}
}
