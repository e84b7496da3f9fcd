package ud

import (
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	pollBatch = 64
	// signalEvery is at most half of the shortest send queue.
	signalEvery = 8
	// A send's ID is isSend and its number. A receive's is its buffer, below the
	// count of the QP's resets.
	isSend     = 1 << 63
	epochShift = 16
)

// queue is the queue pair with its buffers. It may lose any packet.
type queue struct {
	iface  *iface
	poller *adapter.Poller
	qp     verbs.QP
	number uint32
	mtu    verbs.MTU
	inline int

	allowance adapter.Allowance

	port      *adapter.State // the last that we saw
	pkey      int            // index
	faulted   atomic.Bool    // as an event has said
	stopWatch func()

	sendBuffers       *adapter.Pool
	slots             []slot // send n uses slot and buffer n % len
	staged, completed uint64
	batch             []verbs.SendRequest // staged, not yet posted

	receiveBuffers        *adapter.Pool
	receives, receiveSize int
	reposts               []verbs.RecvRequest

	broken  bool // until a tick repairs it
	drained bool // the last poll left nothing behind
	epoch   uint64
}

// slot is what a send keeps alive.
type slot struct {
	peer    *peer
	retired *adapter.Handle // which only earlier sends name
}

func (q *queue) open(i *iface, table *config.Table) (err error) {
	v, cfg := i.view, i.view.Env.Config
	q.iface, q.mtu = i, v.MTU()
	// A datagram that does not fit breaks the QP, so fit all that the port takes.
	q.receiveSize = verbs.GRHSize + max(q.mtu, v.Port.State().Attr.MTU).Bytes()
	q.allowance = v.Allowance(table, q.receiveSize, v.Device.Budget.Ports)
	limit := min(v.Device.Attr.MaxQPWR, v.Device.Attr.MaxCQE/4)
	sends := min(q.allowance.Bound(sendQueueKey, max(q.allowance.Buffers/2, 2*signalEvery)), limit)
	q.receives = min(q.allowance.Receives(), limit)
	q.slots, q.batch = make([]slot, sends), make([]verbs.SendRequest, 0, sends)
	q.reposts = make([]verbs.RecvRequest, 0, q.receives)

	if q.sendBuffers, err = v.Device.NewPool(sends, q.mtu.Bytes()); err != nil {
		return err
	}
	if q.receiveBuffers, err = v.Device.NewPool(q.receives, q.receiveSize); err != nil {
		return err
	}
	// Completions from before a reset may still be queued after it.
	if q.poller, err = v.NewPoller(2*(sends+q.receives), pollBatch, i.params.Wake); err != nil {
		return err
	}
	qp, err := v.CreateQP("create a UD queue pair on "+v.Port.Name, verbs.QPInit{
		Type: verbs.UD, SendCQ: q.poller.CQ, RecvCQ: q.poller.CQ,
		QPLimits: verbs.QPLimits{Sends: sends, Receives: q.receives, Inline: int(adapter.InlineKey.Via(table).Get(cfg))},
	})
	if err != nil {
		return err
	}
	q.qp, q.number, q.inline = qp, qp.Number(), qp.Limits().Inline
	q.stopWatch = v.Device.Watch(func(e verbs.Event) {
		// The event of a completion queue does not say which it is. A reset harms
		// no endpoint, and if ours stays silent they time out.
		fault := e.Type == verbs.EventCQError || e.Type == verbs.EventQPFatal && e.QP == q.number
		if fault {
			q.faulted.Store(true)
		}
		if fault || e.Port == v.Port.Number {
			i.params.Wake()
		}
	})
	return q.start()
}

// start takes the QP from its reset state to work.
func (q *queue) start() error {
	v := q.iface.view
	q.pkey = v.PKeyIndex()
	attr := verbs.QPAttr{PKeyIndex: q.pkey, Port: v.Port.Number, QKey: qkey}
	for step, mask := range []verbs.QPMask{verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey, 0, verbs.AttrSendPSN} {
		attr.State = verbs.StateInit + verbs.QPState(step)
		if err := q.qp.Modify(&attr, verbs.AttrState|mask); err != nil {
			return fmt.Errorf("move UD QP %#x on %s to state %d: %w", q.number, v.Port.Name, attr.State, err)
		}
	}
	q.reposts = q.reposts[:0]
	for n := range q.receives {
		q.recycle(n)
	}
	return q.repost()
}

func (q *queue) recycle(n int) {
	buffer := q.receiveBuffers.Segment(n, q.receiveSize)
	(*grh)(buffer.Data).reset()
	q.reposts = append(q.reposts, verbs.RecvRequest{ID: q.epoch<<epochShift | uint64(n), Local: buffer})
}

func (q *queue) repost() error {
	_, err := q.qp.PostRecv(q.reposts)
	q.reposts = q.reposts[:0]
	if err != nil {
		return fmt.Errorf("post receives on UD QP %#x: %w", q.number, err)
	}
	return nil
}

func (q *queue) hasRoom() bool { return !q.broken && q.staged-q.completed < uint64(len(q.slots)) }

// stage copies a packet into the batch. The queue has room.
func (q *queue) stage(to *peer, h header, body []byte, flags verbs.SendFlags) {
	if !to.current() || to.resting() {
		return
	}
	n := int(q.staged % uint64(len(q.slots)))
	to.users++
	q.slots[n], to.retired = slot{to, to.retired}, nil
	buffer := q.sendBuffers.Segment(n, headerSize+len(body))
	h.put(buffer.Data)
	copy(buffer.Data[headerSize:], body)
	if len(buffer.Data) <= q.inline {
		flags |= verbs.Inline
	}
	if n%signalEvery == 0 {
		flags |= verbs.Signaled
	}
	q.batch = append(q.batch, verbs.SendRequest{
		ID: isSend | q.staged, Op: verbs.OpSend, Flags: flags, Local: [2]verbs.Segment{buffer},
		AH: to.handle.AH, DestQP: to.qpn, QKey: qkey,
	})
	q.staged++
	q.iface.counts[txPackets]++
}

// followPort has the QP reset if its partition has moved in the port's table.
func (q *queue) followPort() {
	v := q.iface.view
	if s := v.Port.State(); s != q.port {
		q.port = s
		if index := v.PKeyIndex(); index >= 0 && index != q.pkey {
			q.fail(errors.New("the partition has another index"))
		}
	}
}

func (q *queue) post() {
	batch := q.batch
	if len(batch) == 0 {
		return
	}
	q.batch = batch[:0]
	if n, err := q.qp.PostSend(batch); err != nil {
		// A device may take every request, and then fail to ring its doorbell.
		q.slot(batch[min(n, len(batch)-1)].ID).peer.blame(err)
		q.fail(err)
	}
}

func (q *queue) slot(id uint64) *slot { return &q.slots[id&^isSend%uint64(len(q.slots))] }

// poll handles a batch of completions, and returns their number.
func (q *queue) poll() (int, error) {
	q.followPort()
	if q.faulted.Load() {
		q.faulted.Store(false)
		q.fail(errors.New("the device has reported a broken queue"))
	}
	completions, err := q.poller.Poll()
	if err != nil {
		q.broken, q.batch = true, q.batch[:0]
		return 0, err
	}
	q.drained = len(completions) < pollBatch
	for n := range completions {
		switch c := &completions[n]; {
		case c.ID&isSend != 0:
			q.onSend(c)
		case c.ID>>epochShift != q.epoch:
		case c.Status != verbs.Success:
			q.fail(statusError(c.Status))
		default:
			buffer := int(c.ID % (1 << epochShift))
			q.iface.receive(c, q.receiveBuffers.Bytes(buffer))
			q.recycle(buffer)
		}
	}
	if len(q.reposts) >= max(q.receives/8, 1) && !q.broken {
		if err := q.repost(); err != nil {
			q.fail(err)
		}
	}
	return len(completions), nil
}

type statusError verbs.Status

func (s statusError) Error() string { return "a work request ended with: " + verbs.Status(s).String() }

func (q *queue) onSend(c *verbs.Completion) {
	n := c.ID &^ isSend
	if n < q.completed {
		return // from before a reset
	}
	if c.Status != verbs.Success {
		if p := q.slot(n).peer; c.Status != verbs.Flushed {
			p.blame(p.handle.Failure(*c))
		}
		q.fail(statusError(c.Status))
	}
	q.completeBefore(n + 1)
}

func (q *queue) completeBefore(end uint64) {
	for ; q.completed < end; q.completed++ {
		s := q.slot(q.completed)
		q.iface.releaseHandle(s.retired)
		s.peer.release()
		*s = slot{}
	}
}

func (q *queue) fail(err error) {
	if !q.broken {
		q.broken, q.batch = true, q.batch[:0]
		q.iface.log.Debug("the UD queue pair needs a reset", zap.Error(err))
		q.iface.wind()
	}
}

// repair resets a broken QP, which keeps its number and so our address. Resends
// make up for what was lost.
func (q *queue) repair() {
	if !q.broken || !q.drained {
		return
	}
	err := q.qp.Modify(&verbs.QPAttr{State: verbs.StateReset}, verbs.AttrState)
	if err == nil {
		q.completeBefore(q.staged)
		q.epoch++
		q.iface.counts[qpResets]++
		err = q.start()
	}
	if q.broken = err != nil; q.broken {
		q.iface.log.Debug("resetting the UD queue pair", zap.Error(err))
	}
}

func (q *queue) close() (err error) {
	if q.qp != nil {
		q.stopWatch()
		err = q.iface.view.CloseQP(q.qp)
	}
	q.completeBefore(q.staged)
	return errors.Join(err, q.poller.Close(), q.sendBuffers.Close(), q.receiveBuffers.Close())
}
