package ibmock

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// ringQP is a QP that takes its work from memory. It is the engine's workQueues.
type ringQP struct {
	qpHandle
	queues          *ringQueues
	sendCQ, recvCQ  *ringCQ
	register        *register
	mapping, record []byte
	inlineReplies   bool

	send mlx5dv.Ring
	// In blocks: what doorbells have announced, and what completions gave back.
	rung, freed uint16
	pending     fifo[announced]
	decoded     bool // current is the first of pending
	current     work
	entry       [maxWQEBytes]byte
	reply       [cqeBytes]byte

	own      receiveRing
	receives *receiveRing
	holding  *bool  // the mark on the SRQ's entry that it has taken
	small    []byte // the message that goes into its completion
}

// announced is an entry that a doorbell told of. Its bytes are read on its turn.
type announced struct {
	index, blocks uint16
	refused       bool
	due           time.Time
}

func (r *ringQueues) CreateQP(init verbs.QPInit) (verbs.QP, error) {
	d, q := r.device, &ringQP{queues: r, inlineReplies: init.InlineResponse > 0}
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	sizes, err := sizeQP(&init)
	if err != nil {
		return nil, err
	}
	q.send = mlx5dv.Ring{Count: sizes.sendBlocks, Stride: blockBytes}
	q.sendCQ, _ = init.SendCQ.(*ringCQ)
	q.recvCQ, _ = init.RecvCQ.(*ringCQ)
	related := q.sendCQ != nil && q.recvCQ != nil && q.sendCQ.queues == r && q.recvCQ.queues == r
	if srq, ok := init.SRQ.(*ringSRQ); ok && srq.queues == r {
		q.receives = &srq.receiveRing
	} else {
		q.receives, related = &q.own, related && init.SRQ == nil
		q.own.ring = mlx5dv.Ring{Count: max(sizes.Receives, 1), Stride: segmentBytes}
	}
	sendBytes := q.send.Count * blockBytes
	if q.mapping, err = mapMemory(recordBytes + sendBytes + q.own.ring.Count*segmentBytes); err != nil {
		return nil, err
	}
	if q.register, err = r.nextRegister(); err == nil {
		if err = q.open(d, &init, sizes, q, related); err != nil {
			q.register.leave(0)
		}
	}
	if err != nil {
		unmap(q.mapping)
		return nil, err
	}
	q.record, q.own.record = q.mapping[:8:8], q.mapping[:4]
	q.send.Memory, q.own.ring.Memory = q.mapping[recordBytes:][:sendBytes:sendBytes], q.mapping[recordBytes+sendBytes:]
	q.pending.items = make([]announced, min(q.send.Count, 256))
	q.engine.rings, q.register.qps[q.engine.number] = true, q
	return q, nil
}

func (q *ringQP) PostSend([]verbs.SendRequest) (int, error) { return 0, errRingsOnly }
func (q *ringQP) PostRecv([]verbs.RecvRequest) (int, error) { return 0, errRingsOnly }

// Close leaves the QP's completions in their rings, as libmlx5 does.
func (q *ringQP) Close() error {
	return q.closeWith(func() {
		q.release()
		q.register.leave(q.engine.number)
		unmap(q.mapping)
	})
}

func (q *ringQP) misuse(problem error) { q.device.misuse(kindQP, q.engine.number, problem) }

func (q *ringQP) block(index uint16) []byte { return entryOf(&q.send, int(index)) }

func (q *ringQP) nextSend() *work {
	if q.pending.len == 0 {
		return nil
	}
	w, first := &q.current, &q.pending.items[q.pending.first]
	if q.decoded {
		return w
	}
	*w, q.decoded = work{due: first.due, malformed: first.refused}, true
	for i := range first.blocks {
		copy(q.entry[i*blockBytes:], q.block(first.index+i))
	}
	if first.refused || q.engine.attr.State != verbs.StateRTS {
		return w
	}
	c := control(q.entry[:])
	err := c.check(first.index, q.engine.number)
	if err == nil {
		err = q.decode(w, q.entry[:c.segments()*segmentBytes])
	}
	if w.malformed = err != nil; w.malformed {
		q.misuse(fmt.Errorf("send entry %d: %w", first.index, err))
	} else if q.inlineReplies && fetches(w.op) && q.signaled() && w.remote.length <= q.sendCQ.room() {
		w.reply = q.reply[:w.remote.length]
	}
	return w
}

func (q *ringQP) signaled() bool { return q.entry[11]&wantsCompletion != 0 }

func (q *ringQP) finishSend(status verbs.Status) {
	done, w := q.pending.pop(), &q.current
	if q.decoded = false; status == verbs.Success && !q.signaled() {
		return
	}
	e := q.sendCQ.begin(cqeSent, q.engine.number, done.index)
	e[cqeQP] = control(q.entry[:]).opcode()
	if status != verbs.Success {
		setError(e, cqeSendError, status)
	} else if fetches(w.op) {
		length, defect := w.remote.length, q.device.adapter.desc.Rings
		if defect == RingsShortReply && w.op == verbs.OpRead && len(w.reply) > 0 {
			length--
		}
		be.PutUint32(e[cqeLength:], uint32(length))
		// An atomic's result is in host order in a buffer, but not in a completion:
		// see UCT_RC_MLX5_DEFINE_ATOMIC_LE_HANDLER in UCX.
		if isAtomic(w.op) && w.reply != nil && defect != RingsAtomicOrder {
			be.PutUint64(w.reply, binary.NativeEndian.Uint64(w.reply))
		}
		q.sendCQ.scatter(w.reply)
	}
	q.freed = done.index + done.blocks
	q.sendCQ.commit()
}

func (q *ringQP) reset() {
	q.letGo()
	clear(q.record)
	q.rung, q.freed, q.pending.len, q.decoded = 0, 0, 0, false
	q.own.taken, q.own.broken = 0, false
}
