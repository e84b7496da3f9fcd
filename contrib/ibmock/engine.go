package ibmock

import (
	"math/rand/v2"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// workQueues is all that the engine knows of how a QP is posted to and polled.
// Its methods run under the fabric's lock. Whoever adds a send calls
// Fabric.schedule, and whoever adds a receive that was missed, Fabric.wakeAll.
type workQueues interface {
	// nextSend returns the oldest unfinished request, or nil.
	nextSend() *work
	// finishSend retires it, with a completion if it failed or asked for one.
	finishSend(status verbs.Status)
	// takeReceive takes the oldest buffer, from the SRQ if there is one.
	takeReceive() (receive, bool)
	// place puts data, which may be a whole RC message, into the taken buffer.
	place(space, data []byte, whole bool)
	finishReceive(c verbs.Completion)
	// reset forgets what was posted and not taken.
	reset()
}

// work is a send request as the engine takes it.
type work struct {
	op     verbs.Opcode
	local  [2]span
	inline []byte // in place of local[0]
	reply  []byte // if not nil, it gets what is fetched, and local does not
	due    time.Time

	nop, malformed bool

	remote           span // its length is the message's
	operand, compare uint64

	path         *path // on UD; nil if the request's handle is gone
	destQP, qkey uint32
}

type receive struct {
	id        uint64
	buffer    span
	malformed bool
}

// queuePair is the engine's side of a QP.
type queuePair struct {
	fabric *Fabric
	device *device
	queues workQueues
	kind   verbs.QPType
	number uint32
	shared bool // it has an SRQ
	rings  bool // receives appear in its memory, unannounced
	attr   verbs.QPAttr
	port   *port
	path   path
	random rand.PCG

	ready, stalled bool
	wakeAt         time.Time

	requester
	responder
	held    heldDatagram
	arrival *path // of the datagram that is being received
}

// packetsPerTurn keeps a long message from holding up other QPs and the lock.
const packetsPerTurn = 32

func (d *device) newQueuePair(kind verbs.QPType, queues workQueues, shared bool) *queuePair {
	a := d.adapter
	for a.lastQP = (a.lastQP + 1) & mask24; a.lastQP < 2 || a.qps[a.lastQP] != nil; {
		a.lastQP = (a.lastQP + 1) & mask24
	}
	q := &queuePair{fabric: d.fabric, device: d, queues: queues, kind: kind, number: a.lastQP, shared: shared}
	seed := rand.NewPCG(d.fabric.options.Seed, uint64(a.desc.GUID)<<24^uint64(q.number))
	q.random.Seed(seed.Uint64(), seed.Uint64())
	a.qps[q.number] = q
	return q
}

func (q *queuePair) destroy() {
	q.reset()
	delete(q.device.adapter.qps, q.number)
}

func (q *queuePair) reset() {
	q.attr, q.requester, q.responder, q.held.waiting = verbs.QPAttr{}, requester{}, responder{}, false
	q.queues.reset()
}

func (q *queuePair) turn() {
	if q.attr.State == verbs.StateError && q.rings && !q.shared {
		q.flush()
		q.fabric.stall(q, time.Now().Add(flushInterval))
	}
	for range packetsPerTurn {
		if q.attr.State != verbs.StateRTS {
			return
		}
		w := q.queues.nextSend()
		switch {
		case w == nil:
			q.releaseHeldIfDue()
			return
		case !w.due.IsZero() && time.Now().Before(w.due) && !q.sendsToItself(w):
			q.fabric.stall(q, w.due)
			return
		case w.malformed:
			q.failSend(verbs.LocalOperationError)
		case w.nop:
			q.queues.finishSend(verbs.Success)
		case q.kind == verbs.UD:
			q.sendDatagram(w)
		case !q.sendReliable(w):
			return
		}
	}
	q.fabric.schedule(q)
}

// localBuffers translates a request anew for each packet, since its region may close.
func (q *queuePair) localBuffers(w *work) (b buffers, ok bool) {
	var need verbs.Access
	if fetches(w.op) {
		need = verbs.LocalWrite
	}
	for i, s := range w.local {
		if b[i], ok = q.device.translate(s, need); !ok {
			break
		}
	}
	if len(w.inline) > 0 {
		b[0] = w.inline
	}
	return b, ok
}

func isAtomic(op verbs.Opcode) bool { return op == verbs.OpFetchAdd || op == verbs.OpCompareSwap }
func fetches(op verbs.Opcode) bool  { return op == verbs.OpRead || isAtomic(op) }

// failSend ends the oldest request, and with it the QP.
func (q *queuePair) failSend(status verbs.Status) {
	q.queues.finishSend(status)
	q.enterError()
}

func (q *queuePair) enterError() {
	first := q.attr.State != verbs.StateError
	q.attr.State = verbs.StateError
	q.flush()
	if first && q.shared {
		q.device.raise(verbs.Event{Type: verbs.EventQPLastReceive, QP: q.number})
	}
	if q.rings {
		q.fabric.schedule(q)
	}
	q.fabric.wakeAll() // its peer may be waiting for a receive
}

func (q *queuePair) flush() {
	for q.queues.nextSend() != nil {
		q.queues.finishSend(verbs.Flushed)
	}
	for q.receiving || !q.shared && q.startReceive() {
		q.finishReceive(verbs.Completion{Status: verbs.Flushed})
	}
}

func (q *queuePair) startReceive() bool {
	q.receive, q.receiving = q.queues.takeReceive()
	q.received = 0
	return q.receiving
}

func (q *queuePair) finishReceive(c verbs.Completion) {
	c.ID, c.QP, q.receiving = q.receive.id, q.number, false
	q.queues.finishReceive(c)
}

// receiveSpace returns the next n bytes of the started receive. If there are none
// it fails the receive, and the caller breaks the QP.
func (q *queuePair) receiveSpace(n int) ([]byte, verbs.Status) {
	buffer, ok := q.device.translate(q.receive.buffer, verbs.LocalWrite)
	status := verbs.LocalProtectionError
	switch {
	case q.receive.malformed:
		status = verbs.LocalOperationError
	case ok && q.received+n <= len(buffer):
		q.received += n
		return buffer[q.received-n : q.received], verbs.Success
	case ok:
		status = verbs.LocalLengthError
	}
	q.finishReceive(verbs.Completion{Status: status})
	return nil, status
}

// place puts data into the started receive. If the memory has gone bad it fails the
// receive, and the caller breaks the QP.
func (q *queuePair) place(space, data []byte, whole bool) bool {
	err := fault.Catch(func() { q.queues.place(space, data, whole) })
	if err != nil {
		q.finishReceive(verbs.Completion{Status: verbs.LocalProtectionError})
	}
	return err == nil
}
