package ucp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
	"github.com/ucxgo/ucxgo/ucs"
)

// Connect makes a new endpoint to the worker with the given [Worker.Address].
// The peer's program need not do anything, but must be running.
//
// With [Options.AllowCPeers] it may be the address of a C UCX worker. Connect then
// returns at once, and operations wait for the wireup.
func (w *Worker) Connect(ctx context.Context, address []byte) (*Endpoint, error) {
	future, err := w.StartConnect(address)
	if err != nil {
		return nil, err
	}
	return future.Wait(ctx)
}

// StartConnect starts a [Worker.Connect].
func (w *Worker) StartConnect(address []byte) (Future[*Endpoint], error) {
	future, err := w.startConnect(address, origin{})
	if err != nil {
		w.errors.Add(1)
	}
	return future, err
}

// origin says what a connect is a step of. It is zero for a caller's own.
type origin struct {
	nonce    *wire.Nonce // of a Dial, which has told it to the listener
	loopback bool
}

func (w *Worker) startConnect(address []byte, from origin) (Future[*Endpoint], error) {
	peer, err := wire.ParseCopy(address, w.parsePeer)
	w.mu.Lock()
	defer w.unlock()
	if w.closing {
		err = ucs.ErrClosed
	}
	if err != nil {
		return Future[*Endpoint]{}, &ucs.OpError{Op: "connect", Err: err}
	}
	if !peer.Native {
		e, err := w.connectC(peer)
		if err != nil {
			return Future[*Endpoint]{}, err
		}
		return Future[*Endpoint]{request: w.finishedOp(result{endpoint: e})}, nil
	}
	e := w.newEndpoint()
	e.peerWorker, e.peerContext, e.internal = peer.Worker, peer.Context, from.loopback
	x := e.wiring
	e.initiate(awaitChallenge, peer)
	x.admission = wireup.Admission{Token: peer.Token, Secret: w.context.secret, Worker: [2]uint64{w.id, peer.Worker}}
	if x.admission.Draw(wireup.Initiator); from.nonce != nil {
		x.admission.Nonce[wireup.Initiator] = *from.nonce
	}
	o := w.newOp(e, kindConnect, "connect")
	o.result.endpoint, o.uncounted = e, from.nonce != nil
	e.setups.push(&o.order, o)
	e.dialNext()
	e.pumpNow()
	return Future[*Endpoint]{request: o.request()}, nil
}

func (w *Worker) parsePeer(address []byte) (*wire.WorkerAddress, error) {
	peer, err := wire.ParseWorkerAddress(address)
	if err == nil && !peer.Native && !w.context.allowC {
		return nil, fmt.Errorf("%w: not the address of a ucxgo worker; one of C UCX needs Options.AllowCPeers", ucs.ErrInvalid)
	}
	return peer, err
}

// unreachable gives every path's reason, and matches the statuses of the last.
func (e *Endpoint) unreachable() error {
	text := strings.Join(e.reasons(), "; ")
	return &causedError{fmt.Errorf("%w: %s", ucs.ErrUnreachable, text), errors.Join(e.wiring.failure, e.shortage())}
}

// shortage returns the limit that has cost the endpoint a lane, if one has.
func (e *Endpoint) shortage() error {
	return cmp.Or(e.limit, droppedFor(e.worker.dropped, ucs.ErrLimit))
}

// reasons says why the endpoint has no other lanes.
func (e *Endpoint) reasons() []string {
	return slices.Concat(e.absent, describeDropped(e.worker.dropped))
}
