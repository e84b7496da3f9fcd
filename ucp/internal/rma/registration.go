package rma

import (
	"errors"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/uct"
)

// registration registers a transfer's next piece outside the worker's lock. It is for a
// local buffer that lies in no region, or in one that is not registered with the lane's adapter.
// It extends such a region instead, if there is room.
type registration struct {
	transfer *Transfer
	iface    *core.Iface
	region   *mem.Region
	piece    []byte
	mark     uint64 // from [mem.Registry.TemporariesMark], when the last attempt began
	// running is set from the offload until Done, while the outcome belongs to Do. The end
	// of another transfer's job may resume the queue meanwhile.
	running bool

	// The outcome of that attempt, until the transfer takes it.
	temporary *mem.Temporary
	err       error
}

// registerPiece returns the registration of the next piece once that is made. With neither
// a result nor an error, the caller should try again with the smaller piece size that it has set.
func (t *Transfer) registerPiece(iface *core.Iface, piece []byte) (*mem.Temporary, error) {
	w := t.endpoint.worker
	if t.registration == nil {
		t.registration = &registration{transfer: t}
	}
	r := t.registration
	if r.running {
		return nil, core.ErrWait
	}
	switch err := r.err; {
	case r.temporary != nil:
		return r.temporary, nil
	case err == nil:
	case errors.Is(err, mem.ErrTooLarge):
		r.err, t.pieceSize = nil, len(piece)/2
		return nil, nil
	case !errors.Is(err, mem.ErrLockedMemoryInUse):
		return nil, err
	case !w.core.Memory.FreedSince(r.mark):
		if w.temporaries == 0 {
			w.core.KeepPolling() // as another worker's completions would not wake this one
		}
		return nil, uct.ErrBusy
	}
	r.iface, r.region, r.piece = iface, t.current.region, piece
	r.mark, r.err, r.running = w.core.Memory.TemporariesMark(), nil, true
	return nil, t.offload(r)
}

// begun reports whether an attempt for the next piece has yet to be taken up. It must be, even
// if someone else has extended the region meanwhile. r may be nil.
func (r *registration) begun() bool {
	return r != nil && (r.running || r.temporary != nil || r.err != nil)
}

// Do implements [core.Job].
func (r *registration) Do() {
	if number := r.iface.DomainNumber; r.region.MayExtend(number, mem.Faster) {
		if err := r.region.Extend(number, mem.Faster); err == nil {
			return
		}
	}
	r.temporary, r.err = r.transfer.endpoint.worker.core.Memory.RegisterTemporary(r.iface.Domain, r.piece)
}

// Done implements [core.Job].
func (r *registration) Done() {
	r.region, r.piece, r.running = nil, nil, false
	r.transfer.offloadDone()
}

// reset closes a registration that the transfer has not come to use.
func (r *registration) reset() {
	if r.temporary != nil {
		r.temporary.Close()
	}
	r.temporary, r.err = nil, nil
}

// deregistration closes a piece's registration outside the lock. The transfer does not
// finish before that, so that the locked memory is free again when its caller goes on.
type deregistration struct {
	transfer  *Transfer
	temporary *mem.Temporary
}

func (t *Transfer) deregister(temporary *mem.Temporary) {
	t.jobs++
	t.Offload(&deregistration{t, temporary})
}

// Do implements [core.Job].
func (d *deregistration) Do() { d.temporary.Close() }

// Done implements [core.Job].
func (d *deregistration) Done() {
	t := d.transfer
	t.endpoint.worker.temporaries--
	t.offloadDone()
}
