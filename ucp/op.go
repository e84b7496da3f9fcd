package ucp

import (
	"github.com/ucxgo/ucxgo/ucp/internal/proto"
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
)

// op is an operation that could not be done without the worker's lock.
//
// It is done when its caller can have the result and the buffers. It retires
// when nothing of it is left on the wire, which is later if it was given up.
type op struct {
	id       uint64
	endpoint *Endpoint
	kind     opKind
	name     string

	order link[op] // in the endpoint's started or setups, until it retires
	turn  link[op] // in a queue of the endpoint, while there is more to post
	// fenced is set if it waits for all before it to retire.
	fenced bool
	// emulated is set if any part needs the target's software.
	emulated bool

	// What is left to post: the tail of the current block, then the others.
	current Block
	choice  *proto.Choice
	local   *Memory // that current lies in
	piece   int     // the size that current is cut into
	rail    int
	blocks  []Block
	atomic  uct.Atomic
	flush   laneSet

	fragments list[fragment] // in flight
	inFlight  int            // their bytes
	lent      int            // how many of those a transport has
	borrowed  []*Memory      // those that the buffers lie in, until it is done
	unseen    laneSet        // lanes with puts that have landed but may not be visible

	result    result
	err       error
	abandoned bool
	done      bool
	claimed   bool // somebody waits
	consumed  bool
	parked    bool
	wake      chan struct{}
}

// laneSet has bit n for lane n.
type laneSet uint32

func (s laneSet) has(lane int) bool { return s>>lane&1 != 0 }

func (w *Worker) newOp(e *Endpoint, kind opKind, name string) *op {
	o, id := w.ops.get()
	if o.wake == nil {
		o.wake = make(chan struct{}, 1)
	}
	o.id, o.endpoint, o.kind, o.name = id, e, kind, name
	return o
}

func (o *op) request() Request { return Request{o.endpoint.worker, o.id} }

func (o *op) recycle(w *Worker) {
	if o.consumed && o.order.list == nil {
		w.ops.put(o.id)
		*o = op{wake: o.wake, borrowed: o.borrowed}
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
}

// abandon ends o without waiting for the target's software.
func (o *op) abandon(err error) {
	if o.done {
		return
	}
	switch o.kind {
	case kindConnect:
		o.endpoint.fail(err)
	case kindImport:
		o.result.remote.shut()
	default:
	}
	o.abandoned = true
	o.stop(err)
	o.step()
}

// step moves o on after a change. It may recycle o.
func (o *op) step() {
	e := o.endpoint
	if o.turn.list != nil || o.lent > 0 {
		return
	}
	idle := o.fragments.empty()
	if idle && o.unseen != 0 {
		o.flush, o.unseen = o.unseen, 0
		e.enqueue(o)
		return
	}
	if !o.done && (idle || o.abandoned) {
		o.finish()
	}
	if idle {
		o.order.leave()
		o.recycle(e.worker)
		e.advance()
	}
}

// hold keeps a borrowed Memory until o is done.
func (o *op) hold(m *Memory) {
	if n := len(o.borrowed); m == nil || n > 0 && o.borrowed[n-1] == m {
		m.giveBack()
	} else {
		o.borrowed = append(o.borrowed, m)
	}
}

func (o *op) finish() {
	o.done = true
	for _, m := range o.borrowed {
		m.giveBack()
	}
	clear(o.borrowed)
	o.borrowed = o.borrowed[:0]
	if w := o.endpoint.worker; o.parked {
		o.parked, w.woke = false, true
		w.parked--
		select {
		case o.wake <- struct{}{}:
		default: // left by an earlier wait that ended with its context
		}
	}
}
