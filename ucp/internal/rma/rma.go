// Package rma performs puts, gets and atomics on a peer's memory, with fences and flushes.
//
// An operation goes one of three ways. On a mapped region the CPU does it in the caller's
// goroutine, with no lock. Otherwise it becomes a request, and a transport does it. Where
// neither can and the program allows emulation, it travels as messages, which the
// [responder] at the other side answers.
//
// The exported functions take the worker's lock unless their comment says otherwise.
package rma

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/slab"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

var slot = core.NewSlot()

// Worker is the protocol's state for one worker.
type Worker struct {
	core *core.Worker

	directs     list.Free[directTransfer]
	transfers   list.Free[Transfer]
	fragments   list.Free[fragment]
	batches     list.Free[batch]
	atomics     list.Free[Atomic]
	flushes     list.Free[flush]
	queuedPosts list.Free[queuedPost]
	queries     slab.Pool[query]
	loopback    loopback
	// temporaries counts the pieces in flight that have a registration of their own.
	temporaries int

	// lostPosts is what the next flush of the worker reports; see [Endpoint.noteLostPosts].
	lostPosts error

	// These are passed to transports. On the stack they would escape.
	args       uct.Transfer
	atomicArgs uct.Atomic
	posted     [maxDirectPost]byte
}

// Register adds the protocol to a worker that is not yet open. connectSelf makes a hidden
// endpoint from the worker to itself, and takes the lock.
func Register(cw *core.Worker, connectSelf func(context.Context) (*core.Endpoint, error)) *Worker {
	w := &Worker{core: cw}
	w.loopback.connect = connectSelf
	cw.Register(slot, w)

	cw.Handle(core.Handler{Receive: servePut, Placer: putPlacer{}}, wire.IDPut)
	cw.Handle(core.Handler{Receive: serveGet}, wire.IDGet)
	cw.Handle(core.Handler{Receive: serveAtomic}, wire.IDAtomic)
	cw.Handle(core.Handler{Receive: receiveCompletion}, wire.IDCompletion)
	cw.Handle(core.Handler{Receive: receiveGetReply, Identify: w.identify, Placer: getPlacer{}}, wire.IDGetReply)
	cw.Handle(core.Handler{Receive: receiveAtomicReply, Identify: w.identify}, wire.IDAtomicReply)
	cw.HandleControl(receiveRefusal, wire.Refuse, wire.Unsupported)
	cw.HandleControl(serveKey, wire.AskKey)
	cw.HandleControl(receiveKey, wire.GrantKey, wire.DenyKey)
	return w
}

// Wait returns when the protocol's goroutines have ended, which they do once the worker
// is closed. The caller does not hold the lock.
func (w *Worker) Wait() { w.loopback.running.Wait() }
