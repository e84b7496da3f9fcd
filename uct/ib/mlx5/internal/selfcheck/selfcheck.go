// Package selfcheck runs real operations through an adapter's queues, on QPs that are
// connected to themselves, and compares every byte and completion with what is due.
package selfcheck

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// The queues are so short that the check takes each round its end several times.
const (
	maxBatch  = 4
	queueSize = 2 * maxBatch
	cqSize    = 2*queueSize - 1
	inline    = 64

	// Each request of a batch has an area, which is its source and then its destination.
	halfArea = 2048
	// After the areas come the buffers of the reader.
	areasSize     = maxBatch * 2 * halfArea
	readerBuffers = queueSize - 1

	allRights = verbs.LocalWrite | verbs.RemoteWrite | verbs.RemoteRead
)

// ErrSilent is in the error of a check that waited in vain, which a busy machine may cause too.
var ErrSilent = errors.New("no answer in time")

// check is one call of Run.
type check struct {
	queues  verbs.Queues
	path    adapter.Path
	atomics bool
	open    []io.Closer

	memory []byte
	mr     verbs.MR
	cq     verbs.CQ
	woken  chan struct{}
	// reader takes the place of the CQ's Poll, while it is not nil.
	reader *reader

	// What the requests that were added since the last wait must leave behind.
	want            []byte
	sent, received  []verbs.Completion
	serial, batches uint64
}

// Run checks RC and then UD on queues of the view's device. It leaves nothing open.
func Run(v *adapter.View, queues verbs.Queues) (err error) {
	c := &check{queues: queues, atomics: v.Device.Attr.Atomics, woken: make(chan struct{}, 1)}
	if c.path, err = v.Path(v.Address()); err != nil {
		return err
	}
	c.memory, err = unix.Mmap(-1, 0, areasSize+readerBuffers*halfArea, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("map memory: %w", err)
	}
	c.want = make([]byte, areasSize)
	defer func() { err = errors.Join(err, c.close()) }()
	if c.mr, err = v.Device.Verbs.Register(c.memory, c.address(0), c.rights()); err != nil {
		return err
	}
	c.open = append(c.open, c.mr)
	if c.cq, err = queues.CreateCQ(cqSize, c.notify); err != nil {
		return err
	}
	c.open = append(c.open, c.cq)
	if err := c.reliable(); err != nil {
		return fmt.Errorf("RC: %w", err)
	}
	if err := c.datagrams(); err != nil {
		return fmt.Errorf("UD: %w", err)
	}
	return nil
}

// close keeps the memory if the device may still reach it.
func (c *check) close() error {
	for _, object := range slices.Backward(c.open) {
		if err := object.Close(); err != nil {
			return err
		}
	}
	return unix.Munmap(c.memory)
}

func (c *check) rights() verbs.Access {
	if c.atomics {
		return allRights | verbs.RemoteAtomic
	}
	return allRights
}

func (c *check) address(offset int) uint64 { return uint64(word.Address(c.memory)) + uint64(offset) }

func (c *check) segment(offset, length int) verbs.Segment {
	return verbs.Segment{Data: c.memory[offset:][:length], Address: c.address(offset), Key: c.mr.LKey()}
}

// start makes a QP, and takes it to RTS with a mask for each step.
func (c *check) start(init verbs.QPInit, attr verbs.QPAttr, masks [3]verbs.QPMask) (verbs.QP, error) {
	init.SendCQ, init.RecvCQ, init.Sends, init.Inline = c.cq, c.cq, queueSize, inline
	qp, err := c.queues.CreateQP(init)
	if err != nil {
		return nil, err
	}
	c.open = append(c.open, qp)
	attr.Port, attr.PKeyIndex, attr.DestQP = c.path.Attr.Port, c.path.PKeyIndex, qp.Number()
	for step, mask := range masks {
		attr.State = verbs.StateInit + verbs.QPState(step)
		if err := qp.Modify(&attr, verbs.AttrState|mask); err != nil {
			return nil, err
		}
	}
	return qp, nil
}

// prepare gives a new request its id, and fills its source with bytes that are not zero.
func (c *check) prepare(area, length int) (id uint64, from, to int) {
	c.serial++
	from, to = area*2*halfArea, (area*2+1)*halfArea
	if c.reader != nil {
		c.reader.destinations[c.serial] = c.memory[to:][:halfArea]
	}
	for i := range length {
		c.memory[from+i] = byte((int(c.serial)+i)%251 + 1)
	}
	clear(c.memory[to:][:halfArea])
	copy(c.want[from:], c.memory[from:to+halfArea])
	return c.serial, from, to
}

// receive posts a buffer for a message of this length.
func (c *check) receive(queue verbs.Receiver, qp verbs.QP, id uint64, to, length int) error {
	c.received = append(c.received, verbs.Completion{ID: id | adapter.ReceiveID, QP: qp.Number(), Length: uint32(length)})
	if c.reader != nil {
		return c.reader.Refill()
	}
	_, err := queue.PostRecv([]verbs.RecvRequest{{ID: id | adapter.ReceiveID, Local: c.segment(to, halfArea)}})
	return err
}
