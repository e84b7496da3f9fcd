//go:build interop

package interop_test

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// ioDemo is a run of io_demo, whose client reads and writes blocks. Both sides check all bytes.
//
// With active messages, a request or its answer is the header, and the block is the payload.
// With tags, each side first names itself on the stream, and a block travels in chunks of its own.
type ioDemo struct {
	*example
	ep     *ucp.Endpoint
	active bool
	peerID uint32
}

const (
	ioRead = iota
	ioWrite
	ioReadDone
	ioWriteDone
)

const (
	ioOwnID       = 77
	ioControlTag  = 1 << 63
	ioControlSize = 256
	ioChunk       = 400_000
	ioLargest     = 1 << 20
	ioCount       = 60
)

// ioControl is a request or an answer. Its owner and serial also say what the block holds.
type ioControl struct {
	owner, size uint64
	serial      uint32
	op          uint8
}

// fill appends words of their own index, the owner and the serial, and then single bytes.
func (c ioControl) fill(b []byte, size int) []byte {
	for i := range size / 8 {
		b = le.AppendUint32(le.AppendUint16(le.AppendUint16(b, uint16(i)), uint16(c.owner)), c.serial)
	}
	for i := range size % 8 {
		b = append(b, byte(i))
	}
	return b
}

func (c ioControl) bytes() []byte {
	head := append(le.AppendUint32(words(c.owner, c.size), c.serial), c.op)
	return c.fill(head, ioControlSize-len(head))
}

func (d *ioDemo) parse(b []byte) ioControl {
	d.Len(b, ioControlSize)
	c := ioControl{le.Uint64(b), le.Uint64(b[8:]), le.Uint32(b[16:]), b[20]}
	d.same(c.bytes(), b)
	return c
}

func ioTag(receiver, serial uint32) uint64 { return uint64(receiver)<<32 | uint64(serial) }

func (d *ioDemo) args(more ...string) []string {
	args := []string{"-q", "-d", "1:" + strconv.Itoa(ioLargest), "-k", strconv.Itoa(ioChunk)}
	if d.active {
		args = append(args[:3], "-A")
	}
	return slices.Concat(args, more)
}

func (d *ioDemo) begin(ep *ucp.Endpoint) {
	d.ep = ep
	if !d.active {
		d.write(ep.Stream(), le.AppendUint32(nil, ioOwnID))
		d.peerID = le.Uint32(d.readFull(ep.Stream(), 4))
	}
}

func (c ioControl) hasBlock() bool { return c.op == ioWrite || c.op == ioReadDone }

// block returns what goes with c, in the messages that it takes.
func (d *ioDemo) block(c ioControl) (chunks [][]byte) {
	for rest := int(c.size); rest > 0 && c.hasBlock(); rest -= len(chunks[len(chunks)-1]) {
		size := rest
		if !d.active {
			size = min(rest, ioChunk)
		}
		chunks = append(chunks, c.fill(nil, size))
	}
	return chunks
}

func (d *ioDemo) send(c ioControl) {
	messages, tag := d.block(c), ioTag(d.peerID, c.serial)
	switch {
	case d.active:
		d.NoError(d.ep.SendActive(d.ctx, 0, c.bytes(), slices.Concat(messages...)))
		return
	case c.op == ioReadDone: // it follows its block, under the same tag
		messages = append(messages, c.bytes())
	default:
		d.NoError(d.ep.SendTag(d.ctx, ioControlTag|ioTag(d.peerID, 0), c.bytes()))
	}
	for _, m := range messages {
		d.NoError(d.ep.SendTag(d.ctx, tag, m))
	}
}

// recv returns the next request or answer, but for the answer to a read with tags.
func (d *ioDemo) recv() (ioControl, error) {
	if d.active {
		m, err := d.ep.RecvActive(d.ctx, 0, nil, nil)
		if err != nil {
			return ioControl{}, err
		}
		c := d.parse(m.Header)
		_, data := d.read(m, nil)
		d.same(slices.Concat(d.block(c)...), data)
		return c, nil
	}
	b := make([]byte, ioControlSize)
	if _, err := d.ep.RecvTag(d.ctx, ioControlTag|ioTag(ioOwnID, 0), ucp.ExactMask, b); err != nil {
		return ioControl{}, err
	}
	c := d.parse(b)
	d.recvChunks(c)
	return c, nil
}

func (d *ioDemo) recvChunks(c ioControl) {
	for _, chunk := range d.block(c) {
		d.same(chunk, d.recvTag(ioTag(ioOwnID, c.serial), len(chunk)))
	}
}

func (c ioControl) answer() ioControl {
	c.op += ioReadDone
	return c
}

func (d *ioDemo) playClient() {
	d.launch("io_demo", d.args()...)
	d.prints(1, "started listener")
	d.begin(d.dial())
	serial := uint32(0)
	for _, size := range []uint64{1, 1001, 8185, 70000, ioLargest} {
		for _, op := range []uint8{ioRead, ioWrite} {
			serial++
			request := ioControl{ioOwnID, size, serial, op}
			d.send(request)
			var got ioControl
			if op == ioRead && !d.active {
				d.recvChunks(request.answer())
				got = d.parse(d.recvTag(ioTag(ioOwnID, serial), ioControlSize))
			} else {
				var err error
				got, err = d.recv()
				d.NoError(err)
			}
			d.Equal([]any{serial, request.answer().op}, []any{got.serial, got.op})
		}
	}
	d.NoError(d.ep.Close())
	d.NoError(d.c.cmd.Process.Signal(os.Interrupt))
	d.succeeds()
}

func (d *ioDemo) playServer() {
	// With assertions, 1.13 aborts if it starts a rendezvous during the wireup and its server
	// takes no puts. So it does with a C server.
	if d.active && release(d.t) < 14 {
		d.cEnv = append(d.cEnv, "UCX_RNDV_THRESH=inf")
	}
	d.begin(d.accept("io_demo", d.args("-o", "read,write", "-i", strconv.Itoa(ioCount), "-c", "1", d.host)...))
	served := 0
	request, err := d.recv()
	for ; err == nil; request, err = d.recv() {
		d.send(request.answer())
		served++
	}
	d.ErrorIs(err, ucs.ErrPeerFailed)
	d.Equal(ioCount, served)
	d.succeeds()
}

func TestIODemo(t *testing.T) {
	for api, active := range map[string]bool{"Tags": false, "ActiveMessages": true} {
		for role, play := range map[string]func(*ioDemo){"GoClient": (*ioDemo).playClient, "GoServer": (*ioDemo).playServer} {
			t.Run(api+"/"+role, func(t *testing.T) {
				play(&ioDemo{example: newExample(t, "127.0.0.1", ucp.CErrorModePeer), active: active})
			})
		}
	}
}
