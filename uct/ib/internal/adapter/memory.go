package adapter

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/uctext/pinning"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// NoKey stands for an absent [Key.Atomic].
const NoKey = 0xffffffff

const keySize = 8

// certainRegion is a size that no adapter finds too large.
const certainRegion = 2 << 20

// Key is a region's packed key, as in UCX's ib_md.h.
type Key struct {
	Remote uint32
	// Atomic is a second key that only C peers have, or [NoKey].
	Atomic uint32
}

// KeysSuitC implements [cform.Domain].
func (*Device) KeysSuitC() {}

// ParseKey reads a peer's [Registration.Key].
func ParseKey(b []byte) (Key, error) {
	if len(b) != keySize {
		return Key{}, fmt.Errorf("%w: an RDMA key of %d bytes, not %d", ucs.ErrInvalid, len(b), keySize)
	}
	return Key{binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[4:])}, nil
}

// Registration is the dynamic type of what [Device.Register] returns.
type Registration struct {
	// Writable is false for read-only memory, which cannot receive a get.
	Writable bool

	device *Device
	mr     verbs.MR
	local  verbs.MR // a second one with relaxed ordering, or nil
	whole  verbs.Segment
}

// Register makes a region known to the device, at the addresses from its Base. One that
// no peer can name keeps its real addresses.
func (d *Device) Register(r uct.Region) (uct.Registration, error) {
	if r.Type != uct.HostMemory {
		return nil, fmt.Errorf("%w: %s registers only host memory", ucs.ErrUnsupported, d.Name)
	}
	if r.Access == 0 {
		r.Base = uint64(word.Address(r.Data))
	}
	registration, err := d.register(r.Data, r.Base, d.rights(r.Access))
	if err != nil {
		return nil, err
	}
	if d.ordering == relaxedLocally && r.Access&uct.RemoteWrite != 0 {
		registration.relaxLocally()
	}
	return registration, nil
}

// relaxLocally gives r a local key with relaxed ordering, if the device has room for one.
func (r *Registration) relaxLocally() {
	data := r.whole.Data
	if second, err := r.device.register(data, uint64(word.Address(data)), verbs.LocalWrite|verbs.RelaxedOrdering); err == nil {
		r.local, r.whole = second.mr, second.whole
	}
}

func (d *Device) rights(access uct.Access) verbs.Access {
	rights := verbs.LocalWrite
	if access&uct.RemoteRead != 0 {
		rights |= verbs.RemoteRead
	}
	if access&uct.RemoteWrite != 0 {
		rights |= verbs.RemoteWrite
	} else if d.ordering != strict {
		rights |= verbs.RelaxedOrdering
	}
	if access == uct.RemoteRead|uct.RemoteWrite && d.Attr.Atomics {
		rights |= verbs.RemoteAtomic
	}
	return rights
}

func (d *Device) register(data []byte, iova uint64, rights verbs.Access) (*Registration, error) {
	failed := func(why error) (*Registration, error) {
		return nil, Limit(fmt.Sprintf("register %d bytes with %s", len(data), d.Name), why)
	}
	if largest := d.Attr.MaxMRSize; largest != 0 && uint64(len(data)) > largest {
		return failed(fmt.Errorf("%w: the adapter's largest region (max_mr_size) has %d bytes; use several smaller ones",
			ucs.ErrLimit, largest))
	}
	mr, err := d.Verbs.Register(data, iova, rights)
	if errors.Is(err, unix.EFAULT) && rights&verbs.RemoteWrite == 0 {
		// The kernel cannot pin read-only pages for writing. They can still be read.
		rights &^= verbs.LocalWrite
		mr, err = d.Verbs.Register(data, iova, rights)
	}
	switch {
	case errors.Is(err, unix.EFAULT):
		return failed(fmt.Errorf("%w (%w)", Unpinnable(data, rights&verbs.RemoteWrite != 0), err))
	case errors.Is(err, unix.EINVAL) && len(data) > certainRegion:
		return failed(fmt.Errorf("%w; that may be above the adapter's largest region, whatever its max_mr_size says, so try smaller ones", err))
	case err != nil:
		return failed(err)
	}
	whole := verbs.Segment{Data: data, Address: iova, Key: mr.LKey()}
	if d.Quirks.realLocalAddresses {
		whole.Address = uint64(word.Address(data))
	}
	return &Registration{Writable: rights&verbs.LocalWrite != 0, device: d, mr: mr, whole: whole}, nil
}

// Unpinnable says why the kernel has refused to pin b, for writing if write is set. It tries
// only the ends, as the rest may be a large file that is not in memory.
func Unpinnable(b []byte, write bool) error {
	return cmp.Or(fault.Probe(b[:1], write), fault.Probe(b[len(b)-1:], write), pinning.ErrUnpinnable)
}

// Limit adds op to the error of a call that locks memory, such as registering
// or making a queue. If that ran out, the result also wraps [ucs.ErrLimit] and
// gives the fix. It returns nil for nil.
func Limit(op string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOMEM), errors.Is(err, unix.EPERM):
		return cause.Errorf(cause.LockedMemory, "%s: %w: out of locked memory or of the device's resources (%w)", op, ucs.ErrLimit, err).
			Fix("`ulimit -l` is %s: raise it, in a container with --ulimit memlock=-1 or CAP_IPC_LOCK, or register less", lockedLimit())
	}
	return fmt.Errorf("%s: %w", op, err)
}

func lockedLimit() string {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
		return "unknown"
	} else if limit.Cur == unix.RLIM_INFINITY {
		return "unlimited"
	}
	return strconv.FormatUint(limit.Cur>>10, 10) + " KiB"
}

// LockedMemoryLimit implements [pinning.Domain].
func (d *Device) LockedMemoryLimit() uint64 {
	if device, ok := d.Verbs.(pinning.Domain); ok {
		return device.LockedMemoryLimit()
	}
	return 0
}

// Covering returns a [uct.Transfer]'s local key if it is this device's and covers b, or nil.
func (d *Device) Covering(key uct.Registration, b []byte) *Registration {
	if r, ok := key.(*Registration); ok && r.device == d && word.Within(b, r.whole.Data) {
		return r
	}
	return nil
}

// NotRegistered is the error of a buffer for which Covering returns nil.
func (d *Device) NotRegistered() error {
	return fmt.Errorf("%w: the local buffer is not registered with %s", ucs.ErrInvalid, d.Name)
}

// Region returns the registered memory, as work requests name it.
func (r *Registration) Region() *verbs.Segment { return &r.whole }

// Key returns what a peer passes to [ParseKey].
func (r *Registration) Key() []byte {
	return binary.LittleEndian.AppendUint64(nil, NoKey<<32|uint64(r.mr.RKey()))
}

// Close revokes the region. The device does that without the peers' help.
func (r *Registration) Close(time.Duration) error {
	err := r.mr.Close()
	if r.local != nil {
		err = errors.Join(err, r.local.Close())
	}
	if err != nil {
		return fmt.Errorf("deregister from %s: %w", r.device.Name, err)
	}
	r.whole = verbs.Segment{} // so that a stale key keeps no memory alive
	return nil
}
