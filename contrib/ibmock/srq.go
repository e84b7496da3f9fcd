package ibmock

import (
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// receiveQueue is a QP's own, or an SRQ's.
type receiveQueue struct {
	posted         fifo[receive]
	capacity, used int
	missed         bool // a packet found it empty
}

func (r *receiveQueue) post(f *Fabric, requests []verbs.RecvRequest) (int, error) {
	n := min(len(requests), r.capacity-r.used)
	for i := range requests[:n] {
		r.posted.push(receive{id: requests[i].ID, buffer: spanOf(&requests[i].Local)})
	}
	r.used += n
	if r.missed {
		r.missed = false
		f.wakeAll()
	}
	if n < len(requests) {
		return n, errReceivesFull
	}
	return n, nil
}

// A full queue is routine, so these are made once.
var (
	errReceivesFull = refuse(syscall.ENOMEM, "the receive queue is full")
	errSendsFull    = refuse(syscall.ENOMEM, "the send queue is full")
)

type sharedQueue struct {
	object
	receives receiveQueue
}

func (d *device) newSRQ(entries int) (object, error) {
	if l := &d.adapter.limits; l.MaxSRQ > 0 && (entries < 1 || entries > l.MaxSRQWR) {
		return object{}, refuse(syscall.EINVAL, "create an SRQ of %d entries, of at most %d", entries, l.MaxSRQWR)
	}
	return d.newObject(kindSRQ, d.pinnedFor(d.srqBytes(entries)))
}

func (d *device) CreateSRQ(entries int) (verbs.SRQ, error) {
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	o, err := d.newSRQ(entries)
	if err != nil {
		return nil, err
	}
	return &sharedQueue{o, receiveQueue{capacity: entries}}, nil
}

func (s *sharedQueue) PostRecv(requests []verbs.RecvRequest) (int, error) {
	f := s.device.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.closed {
		return 0, refuse(syscall.EBADF, "post to a closed SRQ")
	}
	return s.receives.post(f, requests)
}
