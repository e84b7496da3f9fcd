package core

import (
	"context"
	"time"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// writeGate takes back the keys that a peer was given for single receives. A message alone
// cannot, as the peer may read an earlier one first, and write. So the count of revocations
// also takes a way that overtakes messages: a word beside the rings, or the Resume that follows
// closing the lanes. The Revoked message then tells the peer which keys came before.
type writeGate struct {
	revoked uint64 // by us
	// Of the peer's revocations: how many its Revoked messages have shown, and its last Resume.
	seen, announced uint64
}

// RevokesWrites reports whether [Request.ReclaimByForce] spares the endpoint.
func (e *Endpoint) RevokesWrites() bool {
	if !e.Can(Repairs) {
		return false
	}
	for l := range e.OpenLanes() {
		if l.Iface.Caps.HasRMA() && !l.replaceable {
			return e.messages.rings != nil
		}
	}
	return true
}

// writePause is how often we look for the end of a write.
const writePause = time.Millisecond

// revokeAndAwaitWrites returns when the peer has stopped writing with the keys that it has been sent
// for receives, or when r has finished. It releases the lock meanwhile.
func (r *Request) revokeAndAwaitWrites() {
	e := r.endpoint
	if revoked := e.revoke("was given up"); !revoked {
		r.endEndpoint()
		return
	}
	for r.Active() && e.beingWritten() {
		pause, cancel := context.WithTimeout(context.Background(), writePause)
		e.worker.poller.wait(pause, r)
		cancel()
	}
	// Not sooner, or the writes for later receives could keep the wait from ending.
	e.messages.QueueControl(wire.Control{Kind: wire.Revoked})
}

// maxWritePauses is how long RevokeAllWrites waits for a peer that may have stopped or died in a write.
const maxWritePauses = 100

// RevokeAllWrites comes before receives end whose keys the peer has, when it has timed out or the
// lanes are closing. It keeps the lock, and must not be called from a handler.
func (e *Endpoint) RevokeAllWrites() {
	if !e.RevokesWrites() {
		return
	}
	if revoked := e.revoke("has timed out"); !revoked { // closing the lanes does it
		return
	}
	for pauses := 0; pauses < maxWritePauses && e.beingWritten(); pauses++ {
		time.Sleep(writePause)
	}
	e.messages.QueueControl(wire.Control{Kind: wire.Revoked})
}

// revoke lets no further write begin, unless only the end of the endpoint can do that.
func (e *Endpoint) revoke(why string) (revoked bool) {
	e.writes.revoked++
	switch rings := e.messages.rings; {
	case rings != nil:
		rings.Rx.Revoke()
	case e.MayRepair():
		e.breakLanes("take back the buffer of a receive that " + why)
	default:
		return false
	}
	return true
}

func (e *Endpoint) beingWritten() bool {
	rings := e.messages.rings
	return rings != nil && rings.Rx.BeingWritten()
}

// WriteEpoch stamps a key that has just come for one of the peer's receives.
func (e *Endpoint) WriteEpoch() uint64 { return e.writes.seen }

// BeginWrite reports whether a key with that stamp still holds. If so, EndWrite follows.
func (e *Endpoint) BeginWrite(epoch uint64) bool {
	if rings := e.messages.rings; rings != nil {
		return rings.Tx.BeginWrite(epoch)
	}
	return max(e.writes.seen, e.writes.announced) == epoch
}

// EndWrite follows the end of the write.
func (e *Endpoint) EndWrite() {
	if rings := e.messages.rings; rings != nil {
		rings.Tx.EndWrite()
	}
}
