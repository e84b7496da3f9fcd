// Package rndv moves the payload of a message once a receive has matched it.
//
// The sender announces the message with an RTS. Each part of the payload then moves in the
// first of these ways that works:
//
//	the receiver gets it, and sends an ATS        if the RTS had a key
//	it asks with an RTR, and the sender
//	    puts it, and sends an ATP                 if the RTR had a key
//	    or sends it in data messages
//
// The package owns one rule: no receive succeeds with bytes that were written after its
// send ended. A get says nothing about when it read, and by then the sender may have given
// the send up and had its buffer back. So after a get the receiver asks for the part's last
// byte with an RTR, which the sender answers only while the send lasts. That works on any
// transport, as it needs nothing but messages.
//
// All of the package runs under the worker's lock.
package rndv

import (
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/list"
	"github.com/ucxgo/ucxgo/ucp/internal/msg"
	"github.com/ucxgo/ucxgo/ucp/internal/slab"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

var slot = core.NewSlot()

// worker is the protocol's state for one worker, and its [msg.Rendezvous].
type worker struct {
	core      *core.Worker
	senders   slab.Pool[sender]
	receivers slab.Pool[receiver]
	parts     list.Free[part]
	copier    copier
}

// Register adds the protocol to a worker that is not yet open.
func Register(cw *core.Worker, messages *msg.Worker) {
	w := &worker{core: cw}
	w.copier.worker = cw
	cw.Register(slot, w)
	messages.SetRendezvous(w)

	cw.Handle(core.Handler{Receive: receiveRTS}, wire.IDRTS)
	cw.Handle(core.Handler{Receive: receiveRTR, Identify: w.identifySender}, wire.IDRTR)
	cw.Handle(core.Handler{Receive: receiveATS, Identify: w.identifySender}, wire.IDATS)
	cw.Handle(core.Handler{Receive: receiveATP, Identify: w.identifyReceiver}, wire.IDATP)
	cw.Handle(core.Handler{Receive: receiveData, Identify: w.identifyReceiver, Placer: dataPlacer{}}, wire.IDData)
	cw.HandleControl(receiveWithdrawal, wire.Withdraw, wire.Recall)
}

func (w *worker) identifySender(id uint64) *core.Endpoint {
	if s := w.senders.Identify(id); s != nil {
		return s.endpoint.core
	}
	return nil
}

func (w *worker) identifyReceiver(id uint64) *core.Endpoint {
	if r := w.receivers.Identify(id); r != nil {
		return r.endpoint.core
	}
	return nil
}
