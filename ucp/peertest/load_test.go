package peertest_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

// Payloads have largeSize where a message has room for it, as tcp then reads them
// straight into their buffer, and shm lets both sides copy. Both sizes are above
// the rig's rendezvous threshold.
const (
	smallSize = 640
	largeSize = 40 << 10
	putSize   = 64
)

var le = binary.LittleEndian

// operation is a call of the worker's program, which a goroutine waits for.
type operation struct {
	name     string
	buf      []byte
	want     []byte // what buf holds after a success
	readOnly bool   // buf is the source of a send or put
	answer   func() // plays the peer's part to the end
	giveUp   context.CancelFunc

	done     chan struct{}
	err      error
	atReturn []byte // buf when the call returned
}

// name is an id or tag by which a peer's message names something at the worker.
type name struct {
	id     uint64
	offset int // of the next part
}

// load is every kind of operation, in flight between the worker and one peer.
type load struct {
	*peer
	size       int
	operations []*operation
	remote     *ucp.Remote // the peer's memory, with no native path

	// By the type of the message that carries them. Offers are those of the peer.
	names map[uint8][]name
	// The worker's ids: of the pending operations, and of those that have ended.
	live, stale []uint64

	// The worker's regions whose addresses the peer knows.
	region, readOnly, closed ucp.CRegion
	regionBytes              []byte
	readOnlyBytes            [][]byte
}

func newLoad(p *peer) *load {
	l := &load{peer: p, size: smallSize, names: map[uint8][]name{}}
	if p.out.maxMessage() > largeSize+256 {
		l.size = largeSize
	}
	l.regionBytes, l.readOnlyBytes = p.buffer(l.size), [][]byte{p.buffer(l.size), p.buffer(l.size)}
	l.region = p.Register(l.regionBytes, readWrite).ExportC()
	l.readOnly = p.Register(l.readOnlyBytes[0], ucp.RemoteRead).ExportC()
	gone := p.Register(l.readOnlyBytes[1], readWrite)
	l.closed = gone.ExportC()
	require.NoError(p.t, gone.Close())
	return l
}

// startAll starts what the state of the peer's wireup allows.
func (l *load) startAll() *load {
	l.postedReceive()
	l.postedActive()
	switch {
	case l.wiredUp:
		l.startExchanges()
	case l.ep != nil: // they wait for the wireup, unless the endpoint has no name
		l.queuedSend()
	}
	return l
}

func (l *load) startExchanges() {
	l.importMemory()
	// These end last of all, which leaves their slots free and their ids stale.
	early := []*operation{l.get(), l.atomic(), l.send(l.buffer), l.rendezvous(l.buffer)}
	l.stale, l.live = l.live, nil
	for _, id := range []uint8{wire.IDGetReply, wire.IDAtomicReply, wire.IDRTR, wire.IDData} {
		delete(l.names, id)
	}
	l.get()
	l.atomic()
	l.put()
	for _, buffer := range []func(int) []byte{l.buffer, l.mappedBuffer} {
		l.send(buffer)
		l.rendezvous(buffer)
	}
	l.eagerParts()
	l.streamRead()
	l.unexpectedParts()
	l.unexpectedOffer()
	for _, o := range early {
		l.finish(o)
	}
	l.sync()
}

func (l *load) importMemory() {
	var err error
	if l.c != nil {
		region := l.memory
		region.Key = new(wire.Key).EncodeC()
		l.remote, err = l.ep.ImportC(region)
	} else {
		key, _ := wire.ParseKey(l.memory.Key) // Export made it
		key.Domains, key.AtomicDomain = nil, wire.CPUDomain
		l.remote, err = l.ep.Import(l.ctx(), key.Encode())
	}
	require.NoError(l.t, err)
}

func (l *load) note(id uint8, value uint64, offset int) {
	l.names[id] = append(l.names[id], name{value, offset})
}

func (l *load) noteRequest(id uint8, request uint64) {
	l.note(id, request, 0)
	l.live = append(l.live, request)
}

// watch waits for an operation on a goroutine.
func (l *load) watch(o *operation, wait func(context.Context) error) *operation {
	ctx, cancel := context.WithCancel(l.t.Context())
	o.giveUp, o.done = cancel, make(chan struct{})
	l.operations = append(l.operations, o)
	go func() {
		defer close(o.done)
		o.err = wait(ctx)
		o.atReturn = slices.Clone(o.buf)
	}()
	return o
}

func (l *load) watchRequest(o *operation, request ucp.Request, err error) *operation {
	require.NoError(l.t, err, o.name)
	return l.watch(o, request.Wait)
}

func (l *load) newSource(name string, buf []byte) *operation {
	o := &operation{name: name, buf: buf, want: l.randomBytes(len(buf)), readOnly: true}
	copy(buf, o.want)
	return o
}

func (l *load) receive(name string, tag uint64, buf, want []byte) *operation {
	future, err := l.Worker.StartRecvTag(tag, ucp.ExactMask, buf)
	require.NoError(l.t, err)
	return l.watch(&operation{name: name, buf: buf, want: want}, func(ctx context.Context) error {
		_, err := future.Wait(ctx)
		return err
	})
}

func (l *load) postedReceive() {
	tag := l.newID()
	o := l.receive("posted receive", tag, l.buffer(l.size), l.randomBytes(l.size))
	l.note(wire.IDTag, tag, 0)
	o.answer = func() { l.peer.send(wire.IDTag, wire.AppendTag(nil, tag), o.want) }
}

func (l *load) postedActive() {
	id, o := l.newActiveID(), &operation{name: "active receive", buf: l.buffer(l.size), want: l.randomBytes(l.size)}
	future, err := l.Worker.StartRecvActive(id, nil, o.buf)
	require.NoError(l.t, err)
	l.note(wire.IDActive, uint64(id), 0)
	l.watch(o, func(ctx context.Context) error {
		m, err := future.Wait(ctx)
		if err != nil {
			return err
		}
		return m.Close()
	})
	o.answer = func() { // in parts, which only C sends
		message, half := l.newID(), l.size/2
		l.peer.send(wire.IDActiveFirst, words(uint64(id)), o.want[:half], words(message, l.epID, uint64(l.size)))
		l.peer.send(wire.IDActiveMore, words(uint64(half)), o.want[half:], words(message, l.epID))
	}
}

func words(values ...uint64) (b []byte) {
	for _, v := range values {
		b = le.AppendUint64(b, v)
	}
	return b
}

func (l *load) queuedSend() {
	o := l.newSource("queued send", l.buffer(l.size))
	if request, err := l.ep.StartSendTag(l.newID(), o.buf); err == nil {
		l.watch(o, request.Wait)
	}
}

func (l *load) send(buffer func(int) []byte) *operation {
	o, tag := l.newSource("send", buffer(l.size)), l.newID()
	request, err := l.ep.StartSendTag(tag, o.buf)
	offer := expectParsed(l.peer, wire.IDRTS, wire.ParseRTS)
	require.Equal(l.t, tag, offer.Tag)
	l.noteRequest(wire.IDRTR, offer.Request)
	o.answer = func() {
		fetch := wire.RTR{Sender: offer.Request, Receiver: l.newID(), Length: offer.Length}
		l.peer.send(wire.IDRTR, fetch.Append(nil))
		require.Equal(l.t, o.want, l.expectParts(wire.IDData, fetch.Receiver, l.size))
	}
	return l.watchRequest(o, request, err)
}

// offer announces a message, with no key.
func (l *load) offer(tag uint64) (request uint64) {
	m := wire.RTS{Envelope: wire.Envelope{Tag: tag, Length: uint64(l.size)}, Endpoint: l.epID, Request: l.newID()}
	l.peer.send(wire.IDRTS, m.Append(nil))
	l.note(wire.IDRTS, m.Request, 0)
	return m.Request
}

// takeFetch returns how to answer the worker's request for an offer.
func (l *load) takeFetch(request uint64, data []byte) (answer func()) {
	fetch := expectParsed(l.peer, wire.IDRTR, wire.ParseRTR)
	require.Equal(l.t, request, fetch.Sender)
	require.EqualValues(l.t, len(data), fetch.Length)
	l.noteRequest(wire.IDData, fetch.Receiver)
	return func() { l.sendHalves(wire.IDData, fetch.Receiver, data) }
}

func (l *load) sendHalves(id uint8, request uint64, data []byte) {
	half := len(data) / 2
	l.peer.send(id, wire.Part{Of: request}.Append(nil), data[:half])
	l.peer.send(id, wire.Part{Of: request, Offset: uint64(half)}.Append(nil), data[half:])
}

func (l *load) rendezvous(buffer func(int) []byte) *operation {
	tag := l.newID()
	o := l.receive("matched rendezvous", tag, buffer(l.size), l.randomBytes(l.size))
	o.answer = l.takeFetch(l.offer(tag), o.want)
	return o
}

// startParts sends half of an eager message, and returns how to send the rest.
func (l *load) startParts(tag uint64, data []byte) (rest func()) {
	message, half := l.newID(), len(data)/2
	l.peer.send(wire.IDTagFirst, wire.AppendTagFirst(nil, tag, uint64(len(data)), message), data[:half])
	l.note(wire.IDTagMore, message, half)
	return func() {
		l.peer.send(wire.IDTagMore, wire.Part{Of: message, Offset: uint64(half)}.Append(nil), data[half:])
	}
}

func (l *load) eagerParts() {
	tag := l.newID()
	o := l.receive("matched eager parts", tag, l.buffer(l.size), l.randomBytes(l.size))
	o.answer = l.startParts(tag, o.want)
}

// unexpected is a message that no receive has matched. The receive that takes it is
// posted when the operation is answered.
func (l *load) unexpected(tag uint64, want []byte, rest func()) {
	l.note(unmatchedTag, tag, 0)
	l.operations = append(l.operations, &operation{name: "unexpected message", answer: func() {
		o := l.receive("late receive", tag, l.buffer(l.size), want)
		o.answer = rest
		l.finish(o)
	}})
}

// unmatchedTag is the key in load.names of the tags that no receive is posted for.
const unmatchedTag = 0

func (l *load) unexpectedParts() {
	tag, data := l.newID(), l.randomBytes(l.size)
	l.unexpected(tag, data, l.startParts(tag, data))
}

func (l *load) unexpectedOffer() {
	tag, data := l.newID(), l.randomBytes(l.size)
	request := l.offer(tag)
	l.unexpected(tag, data, func() { l.takeFetch(request, data)() })
}

func (l *load) put() {
	o := l.newSource("put", l.buffer(putSize))
	request, err := l.remote.StartPut(8, o.buf)
	m, data, _ := wire.ParsePut(l.expect(wire.IDPut).data)
	require.Equal(l.t, l.memory.Address+8, m.Address)
	require.Equal(l.t, o.want, data)
	o.answer = func() { l.peer.send(wire.IDCompletion, wire.Completion{Endpoint: l.epID}.Append(nil)) }
	l.watchRequest(o, request, err)
}

func (l *load) get() *operation {
	o := &operation{name: "get", buf: l.buffer(l.size), want: l.randomBytes(l.size)}
	request, err := l.remote.StartGet(16, o.buf)
	m := expectParsed(l.peer, wire.IDGet, wire.ParseGet)
	require.Equal(l.t, []uint64{l.memory.Address + 16, uint64(l.size)}, []uint64{m.Address, m.Length})
	l.noteRequest(wire.IDGetReply, m.Request)
	o.answer = func() { l.sendHalves(wire.IDGetReply, m.Request, o.want) }
	return l.watchRequest(o, request, err)
}

func (l *load) atomic() *operation {
	o := &operation{name: "atomic", buf: make([]byte, 8), want: l.randomBytes(8)}
	future, err := l.remote.StartAtomic64(24, ucp.OpAdd, 5)
	require.NoError(l.t, err)
	m := expectParsed(l.peer, wire.IDAtomic, wire.ParseAtomic)
	require.Equal(l.t, []uint64{l.memory.Address + 24, 5}, []uint64{m.Address, m.Operand})
	l.noteRequest(wire.IDAtomicReply, m.Request)
	o.answer = func() {
		l.peer.send(wire.IDAtomicReply, wire.AtomicReply{Request: m.Request, Old: le.Uint64(o.want), Size: 8}.Append(nil))
	}
	return l.watch(o, func(ctx context.Context) error {
		old, err := future.Wait(ctx)
		le.PutUint64(o.buf, old)
		return err
	})
}

func (l *load) streamRead() {
	o, stream := &operation{name: "stream read", buf: l.buffer(putSize), want: l.randomBytes(putSize)}, l.ep.Stream()
	o.answer = func() {
		l.peer.send(wire.IDStream, wire.AppendStream(nil, l.epID), o.want)
		_, err := stream.Write(o.want)
		require.NoError(l.t, err)
		_, echo, _ := wire.ParseStream(l.expect(wire.IDStream).data)
		require.Equal(l.t, o.want, echo)
	}
	l.watch(o, func(context.Context) error { // the end of the endpoint ends it
		_, err := io.ReadFull(stream, o.buf)
		return err
	})
}

// finish answers an operation as a good peer would, and checks the result.
func (l *load) finish(o *operation) {
	l.t.Helper()
	l.operations = slices.DeleteFunc(l.operations, func(other *operation) bool { return other == o })
	o.answer()
	if o.done != nil {
		await(l.t, o.done, o.name)
		require.NoError(l.t, o.err, o.name)
		require.True(l.t, bytes.Equal(o.want, o.buf), "%s: wrong bytes", o.name)
	}
}

// finishAll finishes every operation, and then has the worker serve the peer's.
func (l *load) finishAll() {
	l.t.Helper()
	for len(l.operations) > 0 {
		l.finish(l.operations[0])
	}
	data, request := l.randomBytes(l.size), l.newID()
	l.peer.send(wire.IDPut, wire.Put{Address: l.region.Address, Endpoint: l.epID}.Append(nil), data)
	l.expect(wire.IDCompletion)
	add := wire.Atomic{Address: l.region.Address, Endpoint: l.epID, Request: request, Size: 8, Op: uct.AtomicAdd, Operand: 1}
	l.peer.send(wire.IDAtomic, add.Append(nil))
	old := expectParsed(l.peer, wire.IDAtomicReply, wire.ParseAtomicReply)
	require.Equal(l.t, wire.AtomicReply{Request: request, Old: le.Uint64(data), Size: 8}, old)
	le.PutUint64(data, old.Old+1)
	get := wire.Get{Address: l.region.Address, Length: uint64(l.size), Endpoint: l.epID, Request: request}
	l.peer.send(wire.IDGet, get.Append(nil))
	require.Equal(l.t, data, l.expectParts(wire.IDGetReply, request, l.size))
	require.NoError(l.t, l.ep.Err())
}

// freeze returns a check that nothing has happened to the load since.
func (l *load) freeze() (requireUntouched func()) {
	contents := func() (all [][]byte) {
		// The worker writes these buffers only when the peer tells it to, but the race detector
		// cannot see an order that passes through a socket. Stats takes the worker's lock.
		defer l.Worker.Stats()
		for _, o := range l.operations {
			all = append(all, slices.Clone(o.buf))
		}
		return append(all, slices.Clone(l.regionBytes))
	}
	before, messages := contents(), len(l.unread())
	return func() {
		l.t.Helper()
		require.NoError(l.t, l.ep.Err(), "the bystander's endpoint has ended")
		l.sync()
		require.NoError(l.t, l.ep.Err(), "the bystander's endpoint has ended")
		for _, o := range l.operations {
			if isClosed(o.done) {
				require.FailNow(l.t, "the bystander's "+o.name+" has ended", "%v", o.err)
			}
		}
		require.True(l.t, slices.EqualFunc(before, contents(), bytes.Equal), "a buffer of the bystander has changed")
		require.Len(l.t, l.unread(), messages, "the bystander got a message")
	}
}

// abandon ends the endpoint, and requires every operation to return.
func (l *load) abandon() {
	l.t.Helper()
	l.disconnect()
	for _, o := range l.operations {
		if o.done != nil {
			o.giveUp()
			await(l.t, o.done, o.name)
		}
	}
}

// requireBuffersKept checks, after abandon, what the worker had no right to write.
func (l *load) requireBuffersKept() {
	l.t.Helper()
	for _, o := range l.operations {
		require.True(l.t, bytes.Equal(o.atReturn, o.buf), "%s: the buffer changed after the call had returned", o.name)
		require.True(l.t, !o.readOnly || bytes.Equal(o.want, o.buf), "%s: the source was written to", o.name)
	}
	for _, b := range l.readOnlyBytes {
		require.Equal(l.t, len(b), bytes.Count(b, []byte{0}), "a read-only or closed region was written to")
	}
}
