package ibmock

import (
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// postedQP is a QP that takes its work from calls. It is the engine's workQueues.
type postedQP struct {
	qpHandle
	sendCQ, recvCQ *completionQueue
	srq            *sharedQueue
	receives       *receiveQueue
	taken          int // receives that the engine holds

	first, last *postedWork
	used        int // places in the send queue
	silent      int // finished requests that wait for a later one's completion
}

// postedWork comes from one pool for the fabric, so that an idle QP holds none.
type postedWork struct {
	work
	id       uint64
	signaled bool
	handle   *addressHandle
	next     *postedWork
}

func (f *Fabric) newWork() *postedWork {
	if f.freeWork == nil {
		const count, inline = 512, 256
		batch, space := make([]postedWork, count), make([]byte, count*inline)
		for i := range batch {
			batch[i].inline, batch[i].next = space[i*inline:][:0:inline], f.freeWork
			f.freeWork = &batch[i]
		}
	}
	w := f.freeWork
	f.freeWork = w.next
	return w
}

func (d *device) CreateQP(init verbs.QPInit) (verbs.QP, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	sizes := qpSizes{QPLimits: init.QPLimits}
	if d.isMLX5() {
		var err error
		if sizes, err = sizeQP(&init); err != nil {
			return nil, err
		}
	}
	if d.adapter.traits.noInline {
		sizes.Inline = 0
	}
	q := &postedQP{}
	q.sendCQ, _ = init.SendCQ.(*completionQueue)
	q.recvCQ, _ = init.RecvCQ.(*completionQueue)
	q.srq, _ = init.SRQ.(*sharedQueue)
	if err := q.open(d, &init, sizes, q, q.sendCQ != nil && q.recvCQ != nil && (q.srq != nil || init.SRQ == nil)); err != nil {
		return nil, err
	}
	if q.srq != nil {
		q.receives = &q.srq.receives
	} else {
		q.receives = &receiveQueue{capacity: q.limits.Receives}
	}
	return q, nil
}

func (q *postedQP) Close() error { return q.closeWith(q.release) }

func (q *postedQP) PostRecv(requests []verbs.RecvRequest) (int, error) {
	f, state := q.device.fabric, &q.engine.attr.State
	f.mu.Lock()
	defer f.mu.Unlock()
	if q.srq != nil || *state == verbs.StateReset {
		return 0, refuse(syscall.EINVAL, "post a receive: the QP is reset, closed or has an SRQ")
	}
	n, err := q.receives.post(f, requests)
	if *state == verbs.StateError {
		q.engine.flush()
	}
	return n, err
}

func (q *postedQP) PostSend(requests []verbs.SendRequest) (n int, err error) {
	f, state := q.device.fabric, &q.engine.attr.State
	f.mu.Lock()
	defer f.mu.Unlock()
	if *state != verbs.StateRTS && *state != verbs.StateError {
		return 0, refuse(syscall.EINVAL, "post a send: the QP is closed or not ready to send")
	}
	due := f.due()
	for ; n < len(requests); n++ {
		if err = q.check(&requests[n]); err != nil {
			break
		}
		q.enqueue(&requests[n], due)
	}
	if *state == verbs.StateError {
		q.engine.flush()
	} else if n > 0 {
		f.schedule(q.engine)
	}
	return n, err
}

func (q *postedQP) check(r *verbs.SendRequest) error {
	a, length := q.device.adapter, len(r.Local[0].Data)+len(r.Local[1].Data)
	handle, _ := r.AH.(*addressHandle)
	switch datagram := q.engine.kind == verbs.UD; {
	case q.used >= q.limits.Sends:
		return errSendsFull
	case r.Op != verbs.OpSend && (datagram || r.Op != verbs.OpWrite && !fetches(r.Op)), isAtomic(r.Op) && !enabled(a.desc.Atomics):
		return refuse(syscall.EINVAL, "post a send: this QP cannot do opcode %d", r.Op)
	case datagram && (handle == nil || !handle.usable(q.device)):
		return refuse(syscall.EINVAL, "post a send: UD needs an open AH of the same device")
	case a.traits.plainDatagrams && r.Flags&^verbs.Inline != verbs.Signaled:
		return refuse(syscall.EINVAL, "post a send: the device takes only signalled ones, with no fence or solicited event")
	case a.limits.MaxSGE < 2 && len(r.Local[0].Data) > 0 && len(r.Local[1].Data) > 0:
		return refuse(syscall.EINVAL, "post a send: the device takes one segment")
	case r.Flags&verbs.Inline != 0 && (fetches(r.Op) || length > q.limits.Inline):
		return refuse(syscall.EINVAL, "post a send: only sends and writes of up to %d bytes go inline", q.limits.Inline)
	}
	return nil
}

func (q *postedQP) enqueue(r *verbs.SendRequest, due time.Time) {
	w := q.device.fabric.newWork()
	first, second := &r.Local[0], &r.Local[1]
	*w = postedWork{id: r.ID, signaled: r.Flags&verbs.Signaled != 0, work: work{
		op: r.Op, inline: w.inline[:0], due: due, operand: r.Operand, compare: r.Compare, destQP: r.DestQP, qkey: r.QKey,
		remote: span{r.RemoteAddress, r.RemoteKey, len(first.Data) + len(second.Data)},
	}}
	if r.Flags&verbs.Inline != 0 {
		w.inline = append(append(w.inline, first.Data...), second.Data...)
	} else {
		w.local = [2]span{spanOf(first), spanOf(second)}
	}
	w.handle, _ = r.AH.(*addressHandle)
	if q.first == nil {
		q.first = w
	} else {
		q.last.next = w
	}
	q.last = w
	q.used++
}

func (q *postedQP) nextSend() *work {
	w := q.first
	if w == nil {
		return nil
	}
	if w.path = nil; w.handle != nil && !w.handle.closed {
		w.path = &w.handle.path
	}
	return &w.work
}

func (q *postedQP) finishSend(status verbs.Status) {
	q.silent++
	if w := q.first; w.signaled || status != verbs.Success {
		q.sendCQ.add(completion{verbs.Completion{ID: w.id, QP: q.engine.number, Status: status}, q, &q.used, q.silent})
		q.silent = 0
	}
	q.recycle()
}

func (q *postedQP) recycle() {
	f, w := q.device.fabric, q.first
	q.first, w.next, f.freeWork = w.next, f.freeWork, w
}

func (q *postedQP) takeReceive() (receive, bool) {
	if q.receives.posted.len == 0 {
		q.receives.missed = true
		return receive{}, false
	}
	q.taken++
	return q.receives.posted.pop(), true
}

func (q *postedQP) place(space, data []byte, _ bool) { copy(space, data) }

func (q *postedQP) finishReceive(c verbs.Completion) {
	q.taken--
	q.recvCQ.add(completion{c, q, &q.receives.used, 1})
}

func (q *postedQP) reset() {
	for q.first != nil {
		q.recycle()
	}
	if !q.closed || !q.device.adapter.traits.keepsCompletions {
		q.sendCQ.purge(q)
		q.recvCQ.purge(q)
	}
	q.receives.used -= q.taken
	q.used, q.silent, q.taken = 0, 0, 0
	if q.srq == nil {
		*q.receives = receiveQueue{capacity: q.limits.Receives}
	}
}
