package ibmock

import (
	"io"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// qpHandle is the control path of a QP, however that is posted to.
type qpHandle struct {
	object
	engine  *queuePair
	limits  verbs.QPLimits
	parents []*object
}

// open makes the QP. related says whether init's CQs and SRQ are of its own kind.
func (q *qpHandle) open(d *device, init *verbs.QPInit, sizes qpSizes, queues workQueues, related bool) (err error) {
	l := &d.adapter.limits
	size := init.QPLimits
	if q.limits = sizes.QPLimits; init.SRQ != nil {
		size.Receives, q.limits.Receives = 0, 0
	}
	for _, parent := range []io.Closer{init.SendCQ, init.RecvCQ, init.SRQ} {
		if o, ok := parent.(interface{ base() *object }); ok && related {
			q.parents, related = append(q.parents, o.base()), o.base().usable(d)
		}
	}
	switch {
	case init.Type != verbs.UD && (init.Type != verbs.RC || d.adapter.traits.plainDatagrams):
		return refuse(syscall.EOPNOTSUPP, "create a QP of type %d", init.Type)
	case !related:
		return refuse(syscall.EINVAL, "create a QP: its CQs and SRQ must be open, and of the same device and Queues")
	case min(size.Sends, size.Receives, size.Inline) < 0, max(size.Sends, size.Receives) > l.MaxQPWR, size.Inline > l.MaxInline:
		return refuse(syscall.EINVAL, "create a QP of %+v, with at most %d requests and %d bytes inline", size, l.MaxQPWR, l.MaxInline)
	}
	if q.object, err = d.newObject(kindQP, d.pinnedFor(sizes.ringBytes())); err != nil {
		return err
	}
	for _, parent := range q.parents {
		parent.users++
	}
	q.engine = d.newQueuePair(init.Type, queues, init.SRQ != nil)
	return nil
}

func (q *qpHandle) release() {
	q.engine.destroy()
	for _, parent := range q.parents {
		parent.users--
	}
	q.device.fabric.wakeAll()
}

func (q *qpHandle) Number() uint32         { return q.engine.number }
func (q *qpHandle) Limits() verbs.QPLimits { return q.limits }

func (q *qpHandle) Modify(attr *verbs.QPAttr, mask verbs.QPMask) error {
	q.device.fabric.mu.Lock()
	defer q.device.fabric.mu.Unlock()
	if q.closed {
		return refuse(syscall.EBADF, "modify a closed QP")
	}
	return q.engine.modify(attr, mask)
}
