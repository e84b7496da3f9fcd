package core

// Peer is what an endpoint's handshake has learnt of the other side.
type Peer struct {
	Worker, Context uint64
	// Endpoint is the id of the peer's end, by which our messages name it.
	Endpoint uint64
	// Window is how many bytes of unmatched messages the peer holds for us at first.
	Window int
	Caps   Caps
}

// Caps is all that protocols know of the differences between peers.
type Caps uint16

// The capabilities. C UCX has none of them.
const (
	// Credits: the peer sends only what we have room for, and grants us room in turn.
	Credits Caps = 1 << iota
	// Refusals: it can be told that a put, get or atomic was refused.
	Refusals
	// Recall: either side can give up a rendezvous, and tell the other.
	Recall
	// Probes: it answers a probe, so its silence means something. It also says goodbye.
	Probes
	// HalfClose: it can be told that a stream has ended in one direction.
	HalfClose
	// SingleLane: it sends all messages on one lane, and so knows our endpoint by the lane.
	SingleLane
	// BoundedKeys: its keys say which region they are for, and stay good while that is open.
	BoundedKeys
	// ConfirmsGets: after a get from our send buffer, it asks whether the send still lasts.
	// The first release does not.
	ConfirmsGets
	// Repairs: it replaces lanes that break, and heeds a revocation of its writes. The first
	// release does not.
	Repairs
	// ActiveRendezvous: it takes an active message as a rendezvous. A handler in C may not.
	ActiveRendezvous

	// NativeCaps are those of every ucxgo worker.
	NativeCaps = Credits | Refusals | Recall | Probes | HalfClose | SingleLane | BoundedKeys | ActiveRendezvous
)

// Peer returns the endpoint's peer. Only the handshake changes it. Once the endpoint has
// been established, Worker, Context and Caps may be read without the lock.
func (e *Endpoint) Peer() *Peer { return &e.peer }

// Can reports whether the peer has a capability.
func (e *Endpoint) Can(c Caps) bool { return e.peer.Caps&c != 0 }
