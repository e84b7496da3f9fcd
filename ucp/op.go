package ucp

import (
	"github.com/ucxgo/ucxgo/ucp/internal/match"
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/uct"
)

type opKind uint8

const (
	kindPut opKind = iota
	kindGet
	kindAtomic
	kindFlush
	kindImport
	kindConnect
	kindSend
	kindReceive
	kindPull // the children of a rendezvous; these two turn into a get and a put
	kindPush
	kindData
	kindWrite // on a stream
	kindRead
	kindTask // a goroutine does the work
)

// op is an operation that could not be done without the worker's lock.
//
// It is done when its caller can have the result and the buffers. It retires
// when nothing of it is left on the wire, which is later if it was given up.
type op struct {
	id       uint64
	worker   *Worker
	endpoint *Endpoint // nil for a receive that has not matched
	kind     opKind
	name     string

	order link[op] // in the endpoint's started, setups or exchanges, or its parent's children, until it retires
	turn  link[op] // in a queue of the endpoint, while there is more to post
	// fenced is set if it waits for all before it to retire.
	fenced bool
	// emulated is set if any part needs the target's software.
	emulated bool

	// What is left to post: the tail of the current block, then the others.
	current Block
	choice  *proto.Choice
	local   *Memory // that current lies in
	whole   int     // the size of current at its start
	piece   int     // the size that it is cut into
	rail    int     // counts the pieces, which take the lanes in turn
	blocks  []Block
	atomic  uct.Atomic
	flush   laneSet // yet to be flushed
	notice  *Notice // to send once the blocks have landed
	drains  bool    // a flush that waits for messages too

	exchange

	fragments list[fragment] // in flight
	inFlight  int            // their bytes
	lent      int            // how many of those a transport has
	lease     lease
	unseen    laneSet // lanes with puts that have landed but may not be visible

	result    result
	err       error
	abandoned bool // done without waiting for the target's software
	done      bool
	claimed   bool // somebody waits
	consumed  bool // nobody will ask for the result again
	uncounted bool // a step of a call that counts its own errors, or none
	parked    bool // its waiter sleeps on wake
	wake      chan struct{}
	interrupt func(cause error) // of a task
}

// exchange is the part of an op for messages.
type exchange struct {
	letter
	remaining int // bytes that have yet to move
	children  list[op]
	// peerRequest is the peer's id for the same message.
	peerRequest uint64

	// Of a send.
	message    uint64 // the id of an eager one in several parts
	offered    bool
	keyed      bool      // the peer has the key to the buffer; of a receive too
	withdrawal wire.Kind // the last step taken
	fetches    int       // that are being served
	withdrawn  error     // why; of a receive too
	exposure   *exposure

	// Of a receive.
	place match.Receive[op]
	claim bool // see [destination]

	// Of a child, whose part is Length bytes at offset.
	parent       *op
	offset, sent int
	address      uint64
	key          []byte
	ownBlocks    []Block
}

// laneSet has bit n for lane n.
type laneSet uint32

func (s laneSet) has(lane int) bool { return s>>lane&1 != 0 }

func (w *Worker) newOp(e *Endpoint, kind opKind, name string) *op {
	o, id := w.ops.get()
	if o.wake == nil {
		o.wake = make(chan struct{}, 1)
	}
	o.id, o.worker, o.endpoint, o.kind, o.name = id, w, e, kind, name
	return o
}

func (o *op) request() Request { return Request{o.worker, o.id} }

func (o *op) recycle() {
	if o.consumed && o.order.list == nil {
		o.worker.ops.put(o.id)
		wake, key, blocks := o.wake, o.key, o.ownBlocks
		clear(blocks)
		*o = op{}
		o.wake, o.key, o.ownBlocks = wake, key, blocks
	}
}

// stop posts no more of o. The first error stands.
func (o *op) stop(err error) {
	if o.err == nil && !o.done {
		o.err = err
	}
	if e := o.endpoint; o.fenced && o.turn.list == &e.held { // the fence stays for those behind
		if next := o.turn.next; next != nil {
			next.item.fenced = true
		} else {
			e.fence = true
		}
	}
	o.turn.leave()
	o.current, o.blocks, o.local, o.flush, o.unseen = Block{}, nil, nil, 0, 0
	o.remaining, o.notice = 0, nil
}

// drop ends o when the lanes are closed, and so have let go of its fragments.
func (o *op) drop(err error) {
	o.stop(err)
	for !o.fragments.empty() {
		o.fragments.front().release()
	}
	if o.children.empty() {
		o.step()
		return
	}
	for _, child := range o.children.items() {
		child.drop(err)
	}
}

// step moves o on after a change. It may recycle o.
func (o *op) step() {
	e := o.endpoint
	if o.turn.list != nil || o.lent > 0 || o.remaining > 0 || !o.children.empty() {
		return
	}
	idle := o.fragments.empty()
	if idle && o.unseen != 0 {
		o.flush, o.unseen = o.unseen, 0
		e.enqueue(o)
		return
	}
	if idle && o.notice != nil {
		o.order.leave()
		o.kind, o.emulated, o.letter, o.notice = kindSend, false, active(o.notice.ID, o.notice.Header, nil), nil
		o.mailOut()
		e.advance()
		return
	}
	if !o.done && (idle || o.abandoned) {
		o.finish()
	}
	if idle {
		o.retire()
	}
}

func (o *op) retire() {
	e, parent := o.endpoint, o.parent
	o.order.leave()
	if parent != nil {
		parent.childEnded(o)
	}
	o.recycle()
	if parent != nil {
		parent.step()
	} else if e != nil {
		e.advance()
	}
}

func (o *op) finish() {
	o.done = true
	if o.exposure != nil {
		o.exposure.close(o.worker.context)
	}
	o.endLease()
	if w := o.worker; o.parked {
		o.parked, w.woke = false, true
		w.parked--
		select {
		case o.wake <- struct{}{}:
		default: // left by an earlier wait that ended with its context
		}
	}
}

// exchange finds the send or receive that a peer names, unless it has ended.
func (e *Endpoint) exchange(id uint64, kind opKind) *op {
	if o := e.worker.ops.find(id); o != nil && o.endpoint == e && o.kind == kind && o.remaining > 0 {
		return o
	}
	return nil
}

// moved counts bytes of a send or receive that need no more work.
func (o *op) moved(n int) {
	if o.remaining = max(o.remaining-n, 0); o.remaining == 0 {
		o.step()
	}
}
