package sm

import (
	"fmt"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

type selfDomain struct {
	mu      sync.RWMutex // operations share it, so closing a region waits for them
	regions map[uint64]*selfRegion
	serial  uint64
}

type selfRegion struct {
	uct.Region // Data is nil once closed
	domain     *selfDomain
	serial     uint64
}

func (d *selfDomain) Register(r uct.Region) (uct.Registration, error) {
	if r.Type != uct.HostMemory {
		return nil, fmt.Errorf("%w: self serves only host memory", ucs.ErrUnsupported)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.serial++
	d.regions[d.serial] = &selfRegion{r, d, d.serial}
	return d.regions[d.serial], nil
}

func (d *selfDomain) Close() error { return nil }

func (r *selfRegion) Key() []byte { return packKey(r.serial) }

func (r *selfRegion) Close(time.Duration) error {
	r.domain.mu.Lock()
	defer r.domain.mu.Unlock()
	delete(r.domain.regions, r.serial)
	r.Data = nil
	return nil
}

type selfKey struct {
	region *selfRegion
	query  link.Query
}

func (*selfKey) Close() error { return nil }

func (e *selfEndpoint) Import(r uct.RemoteRegion, _ uct.Completion) (uct.RemoteKey, bool, error) {
	q, err := parseKey(r)
	if err != nil {
		return nil, false, err
	}
	d := e.iface.domain
	d.mu.RLock()
	defer d.mu.RUnlock()
	region := d.regions[q.Key]
	if region == nil || !grants(&region.Region, q) {
		return nil, false, errRevoked
	}
	return &selfKey{region, q}, true, nil
}

// access calls use with size bytes at address, and so finishes at once.
func (e *selfEndpoint) access(key uct.RemoteKey, address uint64, size int, need uct.Access, use func([]byte) error) (bool, error) {
	if err := e.usable(); err != nil {
		return false, err
	}
	return e.iface.domain.access(key, address, size, need, use)
}

func (d *selfDomain) access(key uct.RemoteKey, address uint64, size int, need uct.Access, use func([]byte) error) (bool, error) {
	k, _ := key.(*selfKey)
	if k == nil || k.region.domain != d {
		return false, errForeignKey
	}
	offset, err := locate(&k.query, address, size, need)
	if err != nil {
		return false, err
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	if k.region.Data == nil {
		return false, errRevoked
	}
	err = use(k.region.Data[offset:][:size])
	return err == nil, err
}

func (e *selfEndpoint) Put(t *uct.Transfer, _ uct.Completion) (bool, error) {
	return e.access(t.Key, t.Address, len(t.Local), uct.RemoteWrite, func(b []byte) error { return fault.Copy(b, t.Local) })
}

func (e *selfEndpoint) Get(t *uct.Transfer, _ uct.Completion) (bool, error) {
	return e.access(t.Key, t.Address, len(t.Local), uct.RemoteRead, func(b []byte) error { return fault.Copy(t.Local, b) })
}

// Copy implements [bulk.Copier].
func (e *selfEndpoint) Copy(t *uct.Transfer, direction uct.Access) (copied bool) {
	copied, _ = e.iface.domain.access(t.Key, t.Address, len(t.Local), direction, func(b []byte) error {
		if direction == uct.RemoteWrite {
			return fault.Copy(b, t.Local)
		}
		return fault.Copy(t.Local, b)
	})
	return copied
}

func (e *selfEndpoint) Atomic(a *uct.Atomic, _ uct.Completion) (bool, error) {
	if a.Size != 4 && a.Size != 8 || a.Address%uint64(a.Size) != 0 || !uct.AllAtomics.Has(a.Op) {
		return false, fmt.Errorf("%w: an atomic needs a known operation and an aligned word of 4 or 8 bytes", ucs.ErrInvalid)
	}
	return e.access(a.Key, a.Address, a.Size, uct.RemoteRead|uct.RemoteWrite, func(b []byte) (err error) {
		a.Old, err = fault.Apply(b, a.Op, a.Operand, a.Compare)
		return err
	})
}
