package gtest

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/uct"
)

// margin is how many bytes around a transfer are watched for stray writes.
const margin = 128

// direction is the method Put or Get.
type direction func(uct.TransferEndpoint, *uct.Transfer, uct.Completion) (bool, error)

// buffer is memory of the initiator. Its key is nil if the domain has none.
type buffer struct {
	data []byte
	key  uct.Registration
}

func (f *fixture) localBuffer(size int) buffer {
	memory := f.allocate(heap, size, 0)
	if r := f.a.register(memory); r != nil {
		return buffer{r.Data, r.reg}
	}
	f.False(f.caps.Transfer.NeedsKey, "the transport needs local keys, but its domain gives none")
	return buffer{data: memory.Data}
}

// transfer returns a call that spoils its Transfer as soon as it may.
func (r *remote) transfer(move direction, t uct.Transfer) starter {
	ep := as[uct.TransferEndpoint](r.f, r.conn.ep)
	t.Key = r.key
	return func(c uct.Completion) (bool, error) {
		borrowed := t
		defer func() { borrowed = uct.Transfer{} }()
		return move(ep, &borrowed, c)
	}
}

// trial is one transfer, with the memory around its two ends.
type trial struct {
	uct.Transfer
	name          string
	local, target []byte // windows that hold the ends
	from, at      int    // where the ends lie in them
}

// eachTrial covers sizes and alignments, with and without a local key. Both
// windows hold fresh patterns.
func (f *fixture) eachTrial(check func(*remote, trial)) {
	caps := f.caps.Transfer
	limit := min(caps.Max, largest)
	local := f.localBuffer(limit + 2*margin)
	f.eachRemote(limit+2*margin, readWrite, func(r *remote, target *region) {
		seed := 0
		run := func(size, from, at int, key uct.Registration) {
			t := trial{
				Transfer: uct.Transfer{Local: local.data[from:][:size], LocalKey: key, Address: r.Base + uint64(at)},
				name:     fmt.Sprintf("%d bytes at offset %d (local key: %t)", size, at, key != nil),
				local:    local.data[:size+2*margin], target: target.Data[:min(at+size+margin, len(target.Data))],
				from: from, at: at,
			}
			seed += 2
			copy(t.local, pattern(seed, len(t.local)))
			copy(t.target, pattern(seed+1, len(t.target)))
			check(r, t)
		}
		for _, size := range sizesUpTo(limit, caps.MaxCopy) {
			offsets := [][2]int{{64, 0}, {67, 64}, {64, 69}, {71, 127}}
			if size > 16<<10 {
				offsets = offsets[size%4:][:1]
			}
			for _, o := range offsets {
				if local.key != nil {
					run(size, o[0], o[1], local.key)
				}
				if !caps.NeedsKey || size <= caps.MaxCopy {
					run(size, o[0], o[1], nil)
				}
			}
		}
		run(1, 0, len(target.Data)-1, local.key)
	})
}

func checkPut(f *fixture) {
	f.eachTrial(func(r *remote, t trial) {
		want, source := slices.Clone(t.target), slices.Clone(t.local)
		copy(want[t.at:], t.Local)
		var seen []byte
		f.NoError(r.do("Put", r.transfer(uct.TransferEndpoint.Put, t.Transfer), func() {
			seen = slices.Clone(t.local)
			clear(t.local) // shows if the put has yet to read it
		}), "put of %s", t.name)
		f.same(source, seen, "the source of a put of "+t.name)
		r.publish()
		f.same(want, t.target, "the target of a completed put of "+t.name)
	})
}

func checkGet(f *fixture) {
	f.eachTrial(func(r *remote, t trial) {
		want, source := slices.Clone(t.local), slices.Clone(t.target)
		copy(want[t.from:], t.target[t.at:][:len(t.Local)])
		var seen []byte
		f.NoError(r.do("Get", r.transfer(uct.TransferEndpoint.Get, t.Transfer), func() {
			seen = slices.Clone(t.local)
		}), "get of %s", t.name)
		f.same(want, seen, "the buffer of a completed get of "+t.name)
		f.same(source, t.target, "the source of a get of "+t.name)
	})
}

// checkPipeline starts more operations than a queue is likely to hold, and reads
// the puts back with no Flush between.
func checkPipeline(f *fixture) {
	const count = 1500
	size := min(f.caps.Transfer.Max, 200)
	local := f.localBuffer(count * size)
	f.eachRemote(count*size, readWrite, func(r *remote, target *region) {
		burst := func(what string, move direction) {
			ops := make([]*op, count)
			for i := range ops {
				t := uct.Transfer{Local: local.data[i*size:][:size], LocalKey: local.key, Address: r.Base + uint64(i*size)}
				if i%7 != 0 { // the last one too, which Progress must release
					t.Flags = uct.More
				}
				ops[i] = r.start(what, r.transfer(move, t), nil)
			}
			for _, o := range ops {
				f.NoError(o.wait(what, f.a))
			}
		}
		want := pattern(1, count*size)
		copy(local.data, want)
		burst("Put", uct.TransferEndpoint.Put)
		clear(local.data)
		burst("Get", uct.TransferEndpoint.Get)
		f.same(want, local.data, "gets that followed completed puts")
		r.conn.flush()
		f.same(want, target.Data, "the target after Flush")
	})
}

func checkCloseFreesBuffers(f *fixture) {
	size := min(f.caps.Transfer.Max, largest)
	local := f.localBuffer(size)
	f.eachRemote(size, readWrite, func(r *remote, _ *region) {
		r.start("Get", r.transfer(uct.TransferEndpoint.Get, uct.Transfer{Local: local.data, LocalKey: local.key, Address: r.Base}), nil)
		f.NoError(r.close())
		r.conn.close()
		clear(local.data)
		f.settle(f.both()...)
		f.same(make([]byte, size), local.data, "the buffer of a get, after Close")
	})
}
