package sm

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/uctext/filemap"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

var (
	shmSettings = config.NewTable("SHM", "Shared memory transport", nil)
	shmRingSize = config.Declare(shmSettings, "RING_SIZE", "2M", config.Size(ring.MinSize, ring.MaxSize),
		"Size of each of the two message rings of a connection that this side makes, rounded up to a\n"+
			"power of two. A ring takes up memory only as far as it has been used lately. Below 256K,\n"+
			"large messages travel in smaller pieces.")
)

// Shm returns the transport "shm". Messages go through a ring in shared memory.
// A peer maps regions that were allocated as shareable or made of a file, so that
// put, get and atomics on them are its own instructions.
func Shm() uct.Transport {
	return &transport{name: "shm", settings: []*config.Table{shmSettings}, open: openShm}
}

func openShm(env uct.Env) (uct.Resource, error) {
	d := &shmDomain{log: env.Log}
	open, err := linkOpener(env, link.Config{
		Name:     "shm",
		RingSize: 1 << bits.Len(uint(shmRingSize.Get(env.Config)-1)),
		Wrap: func(l *link.Link) link.Endpoint {
			return &shmEndpoint{Link: l, domain: d, keys: map[*shmKey]struct{}{}}
		},
	})
	return uct.Resource{Domain: d, Open: open, Caps: uct.Caps{
		Message: uct.Cost{Overhead: 15 * time.Nanosecond, Latency: 80 * time.Nanosecond, Bandwidth: 24e9},
		Mapped:  true, FaultSafe: true,
		RMA: uct.Cost{Overhead: 5 * time.Nanosecond, Bandwidth: 30e9},
	}}, err
}

var _ filemap.Domain = (*shmDomain)(nil)

type shmDomain struct {
	registry
	quarantine mmap.Quarantine
	log        *zap.Logger
}

func (d *shmDomain) Register(r uct.Region) (uct.Registration, error) {
	if r.File == nil || r.Access == 0 || r.Type != uct.HostMemory {
		return nil, fmt.Errorf("%w: shm maps only a whole Alloc or RegisterFile that has remote rights", ucs.ErrUnsupported)
	}
	if err := mmap.Check(r.File, uint64(len(r.Data))); err != nil {
		return nil, err
	}
	return d.register(r, nil)
}

// RegisterFile implements [filemap.Domain].
func (d *shmDomain) RegisterFile(r uct.Region, f *os.File, offset int64) (uct.Registration, error) {
	if r.Access == 0 {
		return d.Register(r)
	}
	return d.register(r, &fileRange{f, offset})
}

func (d *shmDomain) register(r uct.Region, file *fileRange) (uct.Registration, error) {
	added, err := d.add(r, file)
	if err != nil {
		return nil, err
	}
	return &shmRegistration{added, d}, nil
}

type shmRegistration struct {
	*region
	domain *shmDomain
}

func (r *shmRegistration) Close(time.Duration) error {
	r.domain.revoke(r.region)
	return nil
}

type shmEndpoint struct {
	*link.Link
	domain *shmDomain
	keys   map[*shmKey]struct{} // those that are mapped
}

func (e *shmEndpoint) Serve(q link.Query, grant func(link.Grant) error) error {
	return e.domain.serve(q, func(r *region, table *os.File) error {
		if r.file != nil {
			return grant(link.Grant{Guard: r.guard, Address: uint64(r.file.offset), Files: []*os.File{table, r.file.File}})
		}
		return grant(link.Grant{Guard: r.guard, Files: []*os.File{table, r.File}})
	})
}

// Disconnected invalidates the mappings, since a dead owner clears no guard.
func (e *shmEndpoint) Disconnected() {
	for k := range e.keys {
		if err := k.Close(); err != nil {
			e.domain.log.Warn("cannot drop a lost peer's region", zap.Error(err))
		}
	}
}

func (e *shmEndpoint) Import(r uct.RemoteRegion, c uct.Completion) (uct.RemoteKey, bool, error) {
	k := &shmKey{endpoint: e}
	r.Key, k.inFile = cutFileMark(r.Key)
	if err := k.start(e.Link, r, c, k.attach); err != nil {
		return nil, false, err
	}
	return k, false, nil
}

type shmKey struct {
	importing
	endpoint *shmEndpoint
	inFile   bool // the owner grants a program's file, and an offset in it
	window   *mmap.Window
}

func (k *shmKey) attach(g link.Grant) (err error) {
	if len(g.Files) != 2 {
		return k.endpoint.Fail(errors.New("it granted a region without its memory"))
	}
	guard := mmap.Guard{Table: g.Files[0], Index: g.Guard, Live: k.query.Key}
	if g.Address%8 != k.query.Base%8 { // an atomic that is aligned by the base would not be in the mapping
		return k.endpoint.Fail(errors.New("it granted a region that is not aligned as its base is"))
	}
	write := k.query.Access&uct.RemoteWrite != 0
	for {
		if k.inFile {
			k.window, err = mmap.MapFileWindow(g.Files[1], g.Address, k.query.Length, write, guard)
		} else {
			k.window, err = mmap.MapWindow(g.Files[1], k.query.Length, write, guard)
		}
		if err == nil {
			break
		} else if !errors.Is(err, ucs.ErrExhausted) || !k.endpoint.domain.quarantine.Reclaim() {
			return err
		}
	}
	k.endpoint.keys[k] = struct{}{}
	return nil
}

func (k *shmKey) Mapping() *uct.Mapping {
	if k.window == nil {
		return nil
	}
	return k.window.Mapping
}

func (k *shmKey) Close() error {
	k.cancel()
	if k.window == nil {
		return nil
	}
	delete(k.endpoint.keys, k)
	return k.endpoint.domain.quarantine.RetireWindow(k.window)
}
