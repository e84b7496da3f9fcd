package gtest

import (
	"slices"

	"github.com/ucxgo/ucxgo/uct"
)

func zeroCopySends(c *uct.Caps) bool { return c.ZeroCopySend }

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
