package gtest

import (
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/ucxgo/ucxgo/uct"
)

func checkMapping(f *fixture) {
	for _, size := range []int{1, 4097, largest} {
		for _, access := range []uct.Access{uct.RemoteRead, readWrite} {
			f.eachRemote(size, access, func(r *remote, target *region) {
				m := r.mapping()
				f.True(m.Valid(), "the guard of a live region")
				f.same(target.Data, m.Data, "the mapping")
				copy(target.Data, pattern(1, size))
				f.same(pattern(1, size), m.Data, "the mapping, after the owner wrote")
				if access == readWrite {
					copy(m.Data, pattern(2, size))
					f.same(pattern(2, size), target.Data, "the region, after a write to its mapping")
				}
			})
		}
	}
}

func checkMappingEnds(f *fixture) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	for _, peerLeaves := range []bool{false, true} {
		f.eachRemote(8192, readWrite, func(r *remote, target *region) {
			m, want := r.mapping(), slices.Clone(target.Data)
			if peerLeaves {
				r.conn.peer.close()
				r.conn.awaitFailure()
				f.False(m.Valid(), "the guard is still valid after the endpoint failed")
			}
			f.NoError(r.close())
			r.conn.close()
			runtime.GC()
			f.settle(f.both()...)

			valid := false
			f.NotPanics(func() {
				clear(m.Data)
				valid = m.Valid()
			}, "a mapping must stay addressable after its key is closed")
			f.False(valid, "the guard is still valid after the endpoint was closed")
			if &m.Data[0] != &target.Data[0] { // the region itself cannot be detached
				f.same(want, target.Data, "the region, after a write through a closed key")
			}
		})
	}
}
