package nixl

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// region is a peer's. It is imported when a transfer first needs it.
type region struct {
	listing
	imported atomic.Pointer[imported]
}

type imported struct {
	by     *ucp.Endpoint
	remote *ucp.Remote
}

func (r *region) importOn(ctx context.Context, ep *ucp.Endpoint) (remote *ucp.Remote, err error) {
	known := r.imported.Load()
	if known != nil && known.by == ep {
		return known.remote, nil
	}
	if r.native {
		remote, err = ep.Import(ctx, r.key)
	} else {
		remote, err = ep.ImportC(ucp.CRegion{Address: r.Address, Length: r.Length, Access: ucp.RemoteRead | ucp.RemoteWrite, Key: r.key})
	}
	if err != nil {
		return nil, err
	}
	if r.imported.CompareAndSwap(known, &imported{ep, remote}) {
		return remote, nil
	}
	_ = remote.Close() // it cannot fail
	return r.importOn(ctx, ep)
}

func (r *region) release() {
	if known := r.imported.Load(); known != nil {
		_ = known.remote.Close() // it cannot fail
	}
}

// regionTable is a peer's regions, sorted by place. It never changes, so it needs no lock.
type regionTable []tableEntry

type tableEntry struct {
	*region
	// age is how many loads have come since the last one that listed the region.
	age int
	// reach is the furthest end of this region and the earlier ones of its kind and device.
	reach uint64
}

func (p place) end() uint64 { return p.Address + p.Length }

func (p place) sameDevice(q place) bool { return p.kind == q.kind && p.Device == q.Device }

func (p place) compareStart(q place) int {
	return cmp.Or(cmp.Compare(p.kind, q.kind), cmp.Compare(p.Device, q.Device), cmp.Compare(p.Address, q.Address))
}

// with returns a table that has more regions too, and those whose keys they have replaced.
func (t regionTable) with(more []listing) (merged regionTable, replaced []*region) {
	listed := make(map[place]listing, len(more))
	for _, l := range more {
		if l.native || !listed[l.place].native {
			listed[l.place] = l
		}
	}
	for _, e := range t {
		switch l, again := listed[e.place]; {
		case !again:
			merged = append(merged, tableEntry{region: e.region, age: e.age + 1})
		case bytes.Equal(l.key, e.key):
			merged = append(merged, tableEntry{region: e.region})
			delete(listed, e.place)
		default:
			replaced = append(replaced, e.region)
		}
	}
	for _, l := range listed {
		merged = append(merged, tableEntry{region: &region{listing: l}})
	}
	slices.SortFunc(merged, func(x, y tableEntry) int { return cmp.Or(x.compareStart(y.place), cmp.Compare(x.Length, y.Length)) })
	for i := range merged {
		e := &merged[i]
		e.reach = e.end()
		if i > 0 && merged[i-1].sameDevice(e.place) {
			e.reach = max(e.reach, merged[i-1].reach)
		}
	}
	return merged, replaced
}

// find returns a region that holds all of p. Of several it takes the one that was listed last,
// since the peer may have deregistered the others.
func (t regionTable) find(p place) (*region, error) {
	var best *tableEntry
	i := sort.Search(len(t), func(i int) bool { return t[i].compareStart(p) > 0 })
	for i--; i >= 0 && p.end() >= p.Address && t[i].sameDevice(p) && t[i].reach >= p.end(); i-- {
		if e := &t[i]; e.end() >= p.end() && (best == nil || e.age < best.age) {
			best = e
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%w: no region in the peer's metadata holds all %d bytes at %#x of %v on device %d",
			ucs.ErrAccess, p.Length, p.Address, p.kind, p.Device)
	}
	return best.region, nil
}

func (t regionTable) lists() (lists []DescList) {
	for _, e := range t {
		if len(lists) == 0 || lists[len(lists)-1].Kind != e.kind {
			lists = append(lists, DescList{Kind: e.kind})
		}
		last := &lists[len(lists)-1]
		last.Descs = append(last.Descs, e.Desc)
	}
	return lists
}

// weight is about how many bytes the table takes.
func (t regionTable) weight() (sum int) {
	const perRegion = 128
	for _, e := range t {
		sum += perRegion + len(e.key)
	}
	return sum
}
