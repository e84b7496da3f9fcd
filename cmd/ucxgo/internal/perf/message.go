package perf

import (
	"fmt"
	"io"
	"net"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
	"github.com/ucxgo/ucxgo/ucp"
)

// carrier is the kind of message that a test sends.
type carrier int

const (
	noMessages carrier = iota
	tagged
	taggedSync
	active
	streamed
)

// Each direction has its own tag or id, as both sides may share a worker.
const (
	greeting = iota
	toServer
	toClient
	receipt
)

// greet gives both sides the same connection: the server's end is the one that
// the client's first message comes on.
func (s *side) greet(n *node, offer *message) (err error) {
	if s.worker = n.worker; s.client {
		if s.ep, err = n.worker.Connect(s.ctx, offer.Address); err == nil {
			err = s.ep.SendActive(s.ctx, greeting, nil, nil)
		}
	} else {
		var m ucp.Message
		m, err = n.worker.RecvActive(s.ctx, greeting, nil, nil)
		s.ep = m.From
	}
	if err != nil {
		return err
	}
	return s.explainSend()
}

func (s *side) explainSend() (err error) {
	s.plan, err = s.ep.ExplainSend(s.local[:s.size])
	switch s.test.carrier {
	case taggedSync:
		s.plan.Protocol = "rendezvous"
	case streamed:
		s.plan.Protocol = "stream"
	default:
	}
	return err
}

// talker sends from local and receives into exposed.
type talker struct {
	*side
	out, in             uint64 // tags, or ids of active messages
	mask                uint64
	headerOut, headerIn []byte
	stream              net.Conn
	sent, received      uint64
	sends               []ucp.Request
	receives            []ucp.Future[ucp.TagInfo]
}

func prepareMessages(s *side) round {
	t := &talker{
		side: s, out: toClient, in: toServer, mask: ucp.ExactMask,
		headerOut: make([]byte, s.header), headerIn: make([]byte, s.header),
		sends: make([]ucp.Request, s.window), receives: make([]ucp.Future[ucp.TagInfo], s.window),
	}
	if s.client {
		t.out, t.in = t.in, t.out
	}
	if s.wildcard {
		t.mask = toServer | toClient
	}
	if s.test.carrier == streamed {
		t.stream = s.ep.Stream()
	}
	t.sendReceipt = func() error { return t.ep.SendActive(t.ctx, receipt, nil, nil) }
	t.awaitReceipt = func() error {
		_, err := t.worker.RecvActive(t.ctx, receipt, nil, nil)
		return err
	}
	if s.ucx {
		t.speakUCX()
	}
	switch {
	case s.test.pingPong:
		return t.pingPong
	case s.client:
		return t.produce
	}
	return t.consume
}

// place is the payload of a slot of the window.
func (t *talker) place(buf []byte, slot int) []byte {
	if !t.verify {
		return buf
	}
	return buf[slot*t.size:][:t.size]
}

// generationOf differs from one use of a slot to the next, for any window but 251.
func generationOf(count uint64) uint8 { return uint8(count%251) + 1 }

func (t *talker) payload(slot int) []byte {
	if t.verify {
		return t.generate(slot)
	}
	return t.local
}

func (t *talker) generate(slot int) []byte {
	buf := t.place(t.local, slot)
	fill(buf, generationOf(t.sent))
	t.sent++
	return buf
}

func (t *talker) send() (err error) {
	switch buf := t.payload(0); t.test.carrier {
	case taggedSync:
		return t.ep.SendTagSync(t.ctx, t.out, buf)
	case active:
		return t.ep.SendActive(t.ctx, uint16(t.out), t.headerOut, buf)
	case streamed:
		_, err = t.stream.Write(buf)
		return err
	default:
		return t.ep.SendTag(t.ctx, t.out, buf)
	}
}

func (t *talker) receive() error {
	switch buf := t.place(t.exposed, 0); t.test.carrier {
	case active:
		m, err := t.worker.RecvActive(t.ctx, uint16(t.in), t.headerIn, buf)
		return t.check(buf, m.Length, err)
	case streamed:
		length, err := io.ReadFull(t.stream, buf)
		return t.check(buf, length, err)
	default:
		if t.unexpected {
			return t.claim(buf)
		}
		info, err := t.worker.RecvTag(t.ctx, t.in, t.mask, buf)
		return t.check(buf, info.Length, err)
	}
}

// claim waits for a message to arrive, and only then gives it a buffer.
func (t *talker) claim(buf []byte) error {
	m, err := t.worker.ClaimTag(t.ctx, t.in, t.mask)
	if err != nil {
		return err
	}
	return t.check(buf, m.Length, m.Read(t.ctx, buf))
}

func (t *talker) check(buf []byte, length int, err error) error {
	if err != nil || !t.verify && length == t.size {
		return err
	}
	return t.compare(buf, length)
}

func (t *talker) compare(buf []byte, length int) error {
	if length != t.size {
		return fmt.Errorf("%w: message %d has %d bytes, not %d", errCorrupt, t.received, length, t.size)
	}
	if at, want := mismatch(buf, generationOf(t.received)); at >= 0 {
		return fmt.Errorf("%w: byte %d of message %d is %#02x, not %#02x", errCorrupt, at, t.received, buf[at], want)
	}
	t.received++
	return nil
}

func (t *talker) pingPong(n uint64) (err error) {
	for ; n > 0 && err == nil; n-- {
		if t.first {
			err = t.send()
		}
		if err == nil {
			err = t.receive()
		}
		if err == nil && !t.first {
			err = t.send()
		}
		if err == nil {
			err = t.meter.tick()
		}
	}
	return err
}

// produce ends when the server has received all.
func (t *talker) produce(n uint64) (err error) {
	if t.window > 1 && t.stream == nil {
		err, n = t.produceWindowed(n), 0
	}
	for ; n > 0 && err == nil; n-- {
		if err = t.send(); err == nil {
			err = t.meter.tick()
		}
	}
	if err == nil {
		err = t.awaitReceipt()
	}
	return err
}

// produceWindowed waits, whenever the window is full, for all sends but the newest.
// The pipeline then never runs dry.
func (t *talker) produceWindowed(n uint64) (err error) {
	next, out := 0, 0
	for ; n > 0; n-- {
		switch buf := t.payload(next); t.test.carrier {
		case taggedSync:
			t.sends[next], err = t.ep.StartSendTagSync(t.out, buf)
		case active:
			t.sends[next], err = t.ep.StartSendActive(uint16(t.out), t.headerOut, buf)
		default:
			t.sends[next], err = t.ep.StartSendTag(t.out, buf)
		}
		if err == nil && t.meter.record(cpu.Ticks()) {
			err = t.meter.check()
		}
		if err != nil {
			return err
		}
		if next++; next == len(t.sends) {
			next = 0
		}
		if out++; out == len(t.sends) {
			if err = t.reap(next, out-1); err != nil {
				return err
			}
			out = 1
		}
	}
	return t.reap((next-out+len(t.sends))%len(t.sends), out)
}

// reap waits for count sends, from a slot on.
func (t *talker) reap(slot, count int) error {
	for range count {
		if err := t.sends[slot].Wait(t.ctx); err != nil {
			return err
		}
		if slot++; slot == len(t.sends) {
			slot = 0
		}
	}
	return nil
}

func (t *talker) consume(n uint64) (err error) {
	if c := t.test.carrier; t.window > 1 && !t.unexpected && (c == tagged || c == taggedSync) {
		err, n = t.consumePosted(n), 0
	}
	for ; n > 0 && err == nil; n-- {
		if err = t.receive(); err == nil && t.meter.record(cpu.Ticks()) {
			err = t.meter.check()
		}
	}
	if err != nil {
		return err
	}
	return t.sendReceipt()
}

// consumePosted keeps a window of receives posted.
func (t *talker) consumePosted(n uint64) (err error) {
	window := uint64(t.window)
	for i, slot := uint64(0), 0; i < n+window && err == nil; i++ {
		buf := t.place(t.exposed, slot)
		if i >= window {
			info, failed := t.receives[slot].Wait(t.ctx)
			err = t.check(buf, info.Length, failed)
		}
		if i < n && err == nil {
			t.receives[slot], err = t.worker.StartRecvTag(t.in, t.mask, buf)
			if err == nil && t.meter.record(cpu.Ticks()) {
				err = t.meter.check()
			}
		}
		if slot++; slot == t.window {
			slot = 0
		}
	}
	return err
}
