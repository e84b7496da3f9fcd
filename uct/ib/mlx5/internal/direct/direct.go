// Package direct posts to and polls an mlx5 adapter's rings from Go. The device
// still creates, modifies and destroys the queues. The layouts are those of
// rdma-core's mlx5dv.h.
//
// Unlike other [verbs.Queues], a CQ takes one call at a time together with the
// QPs and SRQs that complete on it, as they share their bookkeeping unlocked.
package direct

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

var (
	errClosed  = fmt.Errorf("the queue is closed: %w", syscall.EINVAL)
	errForeign = fmt.Errorf("the object is closed, or belongs to other queues: %w", syscall.EINVAL)
	errFull    = fmt.Errorf("the queue is full: %w", syscall.ENOMEM)
	errState   = fmt.Errorf("the QP's state does not allow it: %w", syscall.EINVAL)
	errOpcode  = fmt.Errorf("the QP lacks this operation: %w", syscall.EINVAL)
	errInline  = fmt.Errorf("too much inline data, or an operation that takes none: %w", syscall.EINVAL)
	errSegment = fmt.Errorf("a segment of 2 GiB or more, or an atomic's that is not 8 bytes: %w", syscall.EINVAL)
	errShared  = fmt.Errorf("the QP receives through an SRQ: %w", syscall.EINVAL)
)

type queues struct {
	seal.Mark
	device mlx5dv.Direct
	inner  verbs.Queues
	arming sync.Mutex

	mu        sync.Mutex
	registers map[*byte]*register // by their first byte
}

// New returns queues that work on a device's rings. Make one for each device,
// since it holds the locks of the device's doorbell registers.
func New(device mlx5dv.Direct) (verbs.Queues, error) {
	inner, err := device.OpenRings()
	if err != nil {
		return nil, err
	}
	return &queues{device: device, inner: inner, registers: map[*byte]*register{}}, nil
}

// Probe makes and closes a small queue of each kind, so that an unknown layout
// shows before anything depends on it.
func Probe(q verbs.Queues) (err error) {
	const size = 16
	cq, err := q.CreateCQ(size, func() {})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cq.Close()) }()
	srq, err := q.CreateSRQ(size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srq.Close()) }()
	for _, init := range []verbs.QPInit{
		{Type: verbs.RC, SendCQ: cq, RecvCQ: cq, SRQ: srq, QPLimits: verbs.QPLimits{Sends: size}, InlineResponse: atomicSize},
		{Type: verbs.UD, SendCQ: cq, RecvCQ: cq, QPLimits: verbs.QPLimits{Sends: size, Receives: size}},
	} {
		qp, err := q.CreateQP(init)
		if err != nil {
			return err
		}
		if err := qp.Close(); err != nil {
			return err
		}
	}
	return nil
}

func unknownLayout(format string, args ...any) error {
	return fmt.Errorf("%w: unknown mlx5 layout: %s", ucs.ErrUnsupported, fmt.Sprintf(format, args...))
}

// checkRing takes the strides that are powers of two from least to most.
func checkRing(name string, r mlx5dv.Ring, least, most, maxCount int) error {
	power := func(n int) bool { return n > 0 && n&(n-1) == 0 }
	if !power(r.Stride) || r.Stride < least || r.Stride > most || !power(r.Count) || r.Count > maxCount ||
		!holds(r.Memory, r.Count*r.Stride, 8) {
		return unknownLayout("a %s of %d entries with a stride of %d, in %d bytes", name, r.Count, r.Stride, len(r.Memory))
	}
	return nil
}

// handle is an address handle.
type handle struct {
	seal.Mark
	vector [vectorSize]byte
	owner  *queues // nil once closed
	inner  verbs.AH
}

func (q *queues) CreateAH(attr verbs.AHAttr) (verbs.AH, error) {
	inner, err := q.inner.CreateAH(attr)
	if err != nil {
		return nil, err
	}
	vector, err := q.device.AddressVector(inner)
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	return &handle{vector: vector, owner: q, inner: inner}, nil
}

func (h *handle) Close() error {
	err := h.inner.Close()
	if err == nil {
		h.owner = nil
	}
	return err
}
