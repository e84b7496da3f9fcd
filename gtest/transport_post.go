package gtest

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/uct"
)

// checkPost does nothing for an endpoint that is no [uct.Poster].
func checkPost(f *fixture) {
	const count = 1000 // more than a send queue usually holds
	f.eachRemote(8+count*256, readWrite, func(r *remote, target *region) {
		poster, ok := r.conn.ep.(uct.Poster)
		if !ok {
			return
		}
		initiator, want, most := []*node{r.conn.node}, slices.Clone(target.Data), min(poster.MaxPost(), 256)
		if most > 0 {
			unreadable := f.pages(most, 0).Data
			f.NoError(unix.Mprotect(unreadable, unix.PROT_NONE))
			f.Error(fault.Catch(func() { _ = poster.PostPut(r.key, r.Base, unreadable, 0) }), "posting unreadable memory")
		}
		for i := 0; i < count && most > 0; i++ {
			at, data := 8+i*256, pattern(i, 1+i%most)
			copy(want[at:], data)
			f.NoError(f.retry("PostPut", initiator, func() error {
				return poster.PostPut(r.key, r.Base+uint64(at), data, uct.Flags(i%3)&uct.More)
			}))
			clear(data) // shows if the put has yet to read it
		}
		for i := 0; i < count && f.caps.Atomic64.Has(uct.AtomicAdd); i++ {
			storeWord(want, 8, binary.NativeEndian.Uint64(want)+3)
			f.NoError(f.retry("PostAtomic", initiator, func() error {
				return poster.PostAtomic(&uct.Atomic{Op: uct.AtomicAdd, Size: 8, Operand: 3, Key: r.key, Address: r.Base, Flags: uct.More})
			}))
		}
		r.conn.flush()
		f.same(want, target.Data, "the target of posted operations after a flush")
	})
}
