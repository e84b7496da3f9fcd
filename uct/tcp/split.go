package tcp

import (
	"cmp"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// maxSplit is enough frames for 1 MiB. Longer writes gain nothing.
const maxSplit = 17

// gather is the scratch space of a write whose payloads stay in the caller's buffer.
type gather struct {
	heads [maxSplit][placeHead]byte
	// parts holds the endpoint's output, and then each frame's head and payload.
	parts  [1 + 2*maxSplit][]byte
	iovecs iovecs
}

func (e *endpoint) SendSplit(id uint8, header []byte, counter int, payload []byte) (int, error) {
	if id > uct.MaxMessageID || len(header) > bulk.PlaceHead || counter < 0 || counter > len(header)-8 || len(payload) == 0 {
		return 0, fmt.Errorf("%w: splitting %d bytes with id %d and a counter at %d of %d",
			ucs.ErrInvalid, len(payload), id, counter, len(header))
	}
	if err := e.reserve(maxMessage); err != nil {
		return 0, err
	}
	o, g := &e.out, &e.reactor.gather
	if o.blocked {
		return 0, uct.ErrBusy
	}
	payload = payload[:min(len(payload), maxSplit*(maxMessage-len(header)))]
	if err := readable(payload); err != nil {
		return 0, err
	}
	parts, first := append(g.parts[:0], o.data[o.sent:]), le.Uint64(header[counter:])
	for i, offset := 0, 0; offset < len(payload); i++ {
		n := min(len(payload)-offset, maxMessage-len(header))
		head := append(appendHeader(g.heads[i][:0], id, len(header)+n), header...)
		le.PutUint64(head[frameHeader+counter:], first+uint64(offset))
		parts = append(parts, head, payload[offset:][:n])
		offset += n
	}
	n, ok := e.wrote(g.iovecs.send(e.fd, parts))
	err := e.guard(func() {
		if ok {
			n = e.keepRest(parts, n)
		}
	})
	clear(parts)
	if err != nil || n == 0 {
		return 0, cmp.Or(err, uct.ErrBusy)
	}
	e.unflushed = true
	return n, nil
}

// keepRest follows a write of n bytes, and returns the payload of the frames begun.
// The last must end whatever becomes of the caller's buffer, so its rest is copied.
func (e *endpoint) keepRest(parts [][]byte, n int) (taken int) {
	o := &e.out
	if o.sent += min(n, len(parts[0])); o.sent == len(o.data) {
		e.releaseOutput()
	}
	for n, parts = n-len(parts[0]), parts[1:]; n > 0; parts = parts[2:] {
		for _, part := range parts[:2] {
			if n < len(part) {
				o.data = append(e.pending(), part[max(n, 0):]...)
			}
			n -= len(part)
		}
		taken += len(parts[1])
	}
	if n < 0 || len(parts) > 0 {
		e.block()
	}
	return taken
}
