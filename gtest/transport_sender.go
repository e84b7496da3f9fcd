package gtest

import (
	"encoding/binary"
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/uct"
)

// checkZeroCopySend mixes zero-copy sends with copied ones, and spoils each
// buffer as soon as it may.
func checkZeroCopySend(f *fixture) {
	a, b := f.connect()
	ep := as[uct.ZeroCopySender](f, a.ep)
	limit := min(a.ep.MaxMessage(), largest)
	local := f.localBuffer(limit + 1)
	f.NotNil(local.key, "zero-copy sends need local keys, but the domain gives none")
	for _, size := range sizesUpTo(limit) {
		for i, split := range []int{0, 8, 200, size} {
			split = min(split, size-1)
			want := a.message(len(a.sizes), size)
			payload := local.data[i%2:][:size-split]
			copy(payload, want.data[split:])
			sent := a.start("SendZeroCopy", f.both(), func(c uct.Completion) (bool, error) {
				m := uct.Message{ID: want.id, Header: slices.Clone(want.data[:split]), Payload: payload, LocalKey: local.key}
				if i >= 2 {
					m.Flags = uct.More
				}
				defer func() { clear(m.Header); m = uct.Message{} }()
				return ep.SendZeroCopy(&m, c)
			}, func() { clear(payload) })
			a.sizes = append(a.sizes, size)
			if i%2 == 0 {
				a.send(8, 0)
			}
			f.NoError(sent.wait("SendZeroCopy", f.both()...), "%d bytes, %d of them header", size, split)
		}
	}
	b.receiveAll(f.both()...)
}

// checkSplit spoils each payload as soon as it may. The last is for a peer that
// reads nothing until the transport pushes back.
func checkSplit(f *fixture) {
	a, b := f.connect()
	ep, ok := a.ep.(bulk.Splitter)
	if !ok {
		f.t.Skip("this is for built-in transports that split long payloads")
	}
	const id, counter, first = 7, 9, 1<<32 - 1
	header := pattern(0, bulk.PlaceHead)
	headerAt := func(offset int) []byte {
		binary.LittleEndian.PutUint64(header[counter:], first+uint64(offset))
		return slices.Clone(header)
	}
	room := a.ep.MaxMessage() - len(header)
	for _, size := range []int{1, room, room + 1, 3 * room, 16 * largest} {
		payload, sent := pattern(size, size), 0
		b.inbox = nil
		f.until("SendSplit to take it all", f.both(), func() bool {
			for sent < size {
				n, err := ep.SendSplit(id, headerAt(sent), counter, payload[sent:])
				if f.busy(err) {
					return false
				}
				f.NoError(err)
				f.True(n > 0 && (n%room == 0 || sent+n == size), "SendSplit took %d of %d bytes", n, size-sent)
				clear(payload[sent:][:n])
				sent += n
			}
			return true
		})
		parts := slices.Collect(slices.Chunk(pattern(size, size), room))
		f.until("the messages", f.both(), func() bool { return len(b.inbox) >= len(parts) })
		f.Len(b.inbox, len(parts))
		for i, m := range b.inbox {
			f.EqualValues(id, m.id)
			f.same(append(headerAt(i*room), parts[i]...), m.data, "a part")
		}
	}
}
