package ibmock

import (
	"encoding/binary"
	"fmt"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// The mlx5 files are a second reading of rdma-core's mlx5dv.h. They share nothing
// with the transports, so that a mistake on either side shows.

var _ mlx5dv.Direct = (*device)(nil)

var be = binary.BigEndian

// ringQueues makes the objects that are driven through memory.
type ringQueues struct {
	seal.Mark
	device    *device
	registers [2]*register // its QPs take turns
	made      int
	// paths outlive their handles, since an entry holds the whole vector.
	paths map[vectorKey]*path
}

var errRingsOnly = refuse(syscall.EINVAL, "a queue from OpenRings is driven through its rings")

func (d *device) hasRings() error {
	switch desc := d.adapter.desc; {
	case !d.isMLX5():
		return refuse(syscall.EOPNOTSUPP, "the driver of %s is %q, not mlx5", desc.Name, desc.Driver)
	case desc.Rings == RingsUnavailable:
		return refuse(syscall.ENOENT, "libmlx5 is missing")
	}
	return nil
}

func (d *device) OpenRings() (verbs.Queues, error) {
	if err := d.hasRings(); err != nil {
		return nil, err
	}
	return &ringQueues{device: d, paths: map[vectorKey]*path{}}, nil
}

func (d *device) AdaptiveSLs(number int) (uint16, error) {
	if err := d.hasRings(); err != nil {
		return 0, err
	}
	p, err := d.adapter.port(number)
	if err != nil {
		return 0, err
	}
	if errno := p.desc.AdaptiveSLsErrno; errno != 0 {
		return 0, refuse(syscall.Errno(errno), "read the adaptive-routing mask of %s:%d", d.adapter.desc.Name, number)
	}
	return slMask(p.desc.AdaptiveSLs), nil
}

// ringObject returns an open object of d that came from OpenRings.
func ringObject[T interface{ base() *object }](d *device, handle interface{ Close() error }) (T, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	o, ok := handle.(T)
	if !ok || !o.base().usable(d) {
		return o, refuse(syscall.EINVAL, "hand over an object that is closed, or not from this device's OpenRings")
	}
	return o, nil
}

// shown is a ring as the driver is told of it.
func (d *device) shown(r mlx5dv.Ring) mlx5dv.Ring {
	if d.adapter.desc.Rings == RingsUnknownLayout {
		r.Stride *= 4
		r.Memory = make([]byte, r.Count*r.Stride)
	}
	return r
}

func (d *device) CQRing(handle verbs.CQ) (mlx5dv.CQRing, error) {
	cq, err := ringObject[*ringCQ](d, handle)
	if err != nil {
		return mlx5dv.CQRing{}, err
	}
	return mlx5dv.CQRing{
		Ring: d.shown(cq.ring), Number: cq.number, Record: cq.record, UAR: mlx5dv.Register{Memory: cq.uar, Written: cq.written},
	}, nil
}

func (d *device) QPRings(handle verbs.QP) (mlx5dv.QPRings, error) {
	q, err := ringObject[*ringQP](d, handle)
	if err != nil {
		return mlx5dv.QPRings{}, err
	}
	return mlx5dv.QPRings{
		Send: d.shown(q.send), Receive: q.own.ring, Record: q.record,
		Doorbell: mlx5dv.Register{Memory: q.register.memory, Written: q.register.written}, BlueFlame: q.register.half,
	}, nil
}

func (d *device) SRQRing(handle verbs.SRQ) (mlx5dv.SRQRing, error) {
	s, err := ringObject[*ringSRQ](d, handle)
	if err != nil {
		return mlx5dv.SRQRing{}, err
	}
	return mlx5dv.SRQRing{Ring: s.ring, Record: s.record, Tail: s.ring.Count - 1}, nil
}

func (d *device) AddressVector(handle verbs.AH) ([vectorBytes]byte, error) {
	h, err := ringObject[*ringAH](d, handle)
	if err != nil {
		return [vectorBytes]byte{}, err
	}
	return h.vector, nil
}

// misuse keeps a driver's mistake for [Fabric.Close]. The first ones are the cause.
func (d *device) misuse(kind objectKind, number uint32, problem error) {
	if f, a := d.fabric, d.adapter; len(f.misuses) < 16 {
		f.misuses = append(f.misuses, fmt.Errorf("ibmock: host %d: %s: %s %#x: %w%.0w",
			a.host.number, a.desc.Name, kindNames[kind], number, problem, ucs.ErrInvalid))
	}
}
