package sm

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

const useAlloc = "have the owner export a whole Alloc or RegisterFile, which shm maps"

type cmaEndpoint struct {
	*link.Link
	domain *cmaDomain
	pid    int
	guards []byte // the peer's table, from the first import on
	// busy is held with the busy word, which can name only one region.
	busy sync.Mutex
}

func (e *cmaEndpoint) Serve(q link.Query, grant func(link.Grant) error) error {
	return e.domain.serve(q, func(r *region, table *os.File) error {
		e.domain.watch(e.Shared())
		return grant(link.Grant{Guard: r.guard, Address: uint64(word.Address(r.Data)), Files: []*os.File{table}})
	})
}

func (e *cmaEndpoint) Disconnected() {
	e.domain.unwatch(e.Shared())
	_ = mmap.Unmap(e.guards)
}

func (e *cmaEndpoint) Import(r uct.RemoteRegion, c uct.Completion) (uct.RemoteKey, bool, error) {
	if e.domain.filtered != nil {
		return nil, false, e.domain.filtered
	}
	k := &cmaKey{endpoint: e}
	if err := k.start(e.Link, r, c, k.attach); err != nil {
		return nil, false, err
	}
	return k, false, nil
}

type cmaKey struct {
	importing
	endpoint *cmaEndpoint
	guard    *atomic.Uint64 // nil unless the import has succeeded
	address  uint64
	closed   bool
}

func (k *cmaKey) attach(g link.Grant) (err error) {
	e := k.endpoint
	if len(g.Files) != 1 || g.Guard >= maxRegions {
		return e.Fail(errors.New("it granted a region without a guard"))
	}
	if e.guards == nil {
		if e.pid, err = e.Shared().PeerPID(); err != nil {
			return err
		}
		if e.pid == 0 {
			return fmt.Errorf("%w: the peer is in another PID namespace; share one between the containers, or %s",
				ucs.ErrUnreachable, useAlloc)
		}
		if e.guards, err = mmap.Map(g.Files[0], maxRegions*8, false); err != nil {
			return err
		}
	}
	k.guard, k.address = guardAt(e.guards, g.Guard), g.Address
	// Only trying tells what the kernel allows towards this peer. The byte is dropped, so the
	// owner need not wait for it, and it need not wait for a Copy.
	err = k.call(make([]byte, 1), 0, uct.RemoteRead)
	if errors.Is(err, fault.Err) && k.revoked() {
		err = errRevoked
	}
	if err != nil {
		k.guard = nil
	}
	return err
}

func (k *cmaKey) Close() error {
	k.cancel()
	k.closed = true
	return nil
}

func (e *cmaEndpoint) Put(t *uct.Transfer, _ uct.Completion) (bool, error) {
	return e.transfer(t, uct.RemoteWrite)
}

func (e *cmaEndpoint) Get(t *uct.Transfer, _ uct.Completion) (bool, error) {
	return e.transfer(t, uct.RemoteRead)
}

func (e *cmaEndpoint) transfer(t *uct.Transfer, direction uct.Access) (done bool, err error) {
	if err := e.Err(); err != nil {
		return false, err
	}
	if k, _ := t.Key.(*cmaKey); k != nil && k.closed {
		return false, errForeignKey
	}
	err = e.move(t, direction)
	return err == nil, err
}

// Copy implements [bulk.Copier]. The owner takes the end of the socket for the end of our
// transfers, so the link must outlast this one.
func (e *cmaEndpoint) Copy(t *uct.Transfer, direction uct.Access) (copied bool) {
	e.WhileConnected(func() { copied = e.move(t, direction) == nil })
	return copied
}

// move follows the protocol described at [cmaDomain].
func (e *cmaEndpoint) move(t *uct.Transfer, direction uct.Access) error {
	k, _ := t.Key.(*cmaKey)
	if k == nil || k.endpoint != e || k.guard == nil {
		return errForeignKey
	}
	offset, err := locate(&k.query, t.Address, len(t.Local), direction)
	if err != nil {
		return err
	}
	// A key that is known to be stale must not hold up the owner.
	if k.revoked() {
		return errRevoked
	}
	e.busy.Lock()
	defer e.busy.Unlock()
	e.Shared().SetBusy(k.query.Key)
	defer e.Shared().SetBusy(0)
	if err = k.call(t.Local, offset, direction); errors.Is(err, ucs.ErrUnreachable) {
		err = e.Fail(err) // it was allowed at the import
	}
	return err
}

func (k *cmaKey) revoked() bool { return k.guard.Load() != k.query.Key }

// call makes the system call, if the region and its owner are still there.
func (k *cmaKey) call(local []byte, offset uint64, direction uct.Access) error {
	e := k.endpoint
	if k.revoked() {
		return errRevoked
	}
	// A dead peer's guard stays set, and its pid may be another process's by now.
	if e.Shared().HungUp() {
		return e.Fail(link.ErrGone)
	}
	race.Sync()
	err := copyAcross(e.pid, local, k.address+offset, direction)
	race.Sync()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ESRCH):
		return e.Fail(link.ErrGone)
	case errors.Is(err, unix.EFAULT):
		return fault.Err
	case errors.Is(err, unix.EPERM):
		return cause.Errorf(cause.CMAPermission, "%w: the kernel denies cma to process %d (%w)", ucs.ErrUnreachable, e.pid, err).
			Fix("set %s=y for the owner or the sysctl kernel.yama.ptrace_scope to 0, and run both as one user in one user namespace; or %s",
				cmaAllowPtrace.Name(), useAlloc)
	}
	return fmt.Errorf("%w: %w", ucs.ErrUnreachable, mmap.Limit("cma", err))
}

func copyAcross(pid int, local []byte, address uint64, direction uct.Access) error {
	for len(local) > 0 {
		ours := []unix.Iovec{{Base: &local[0], Len: uint64(len(local))}}
		theirs := []unix.RemoteIovec{{Base: uintptr(address), Len: len(local)}}
		var n int
		var err error
		if direction == uct.RemoteWrite {
			n, err = unix.ProcessVMWritev(pid, ours, theirs, 0)
		} else {
			n, err = unix.ProcessVMReadv(pid, ours, theirs, 0)
		}
		if err == nil {
			local, address = local[n:], address+uint64(n)
		} else if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return nil
}
