package direct

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/cpu/memcopy"
	"github.com/ucxgo/ucxgo/internal/seal"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const armOffset = 0x20 // in the UAR page

type cq struct {
	seal.Mark
	// blocks has 1<<wide for each entry, of which the last is the cqe.
	blocks []cqe
	wide   uint32
	count  uint32
	next   uint32 // the consumer index
	record *record
	qps    table

	number uint32
	uar    mlx5dv.Register
	// old is the result of the atomic whose entry is being read.
	old    [atomicSize]byte
	events atomic.Uint32 // the adapter ignores an arming that does not count them
	owner  *queues       // nil once closed
	inner  verbs.CQ
}

func (q *queues) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	c := &cq{owner: q}
	var err error
	c.inner, err = q.inner.CreateCQ(entries, func() {
		c.events.Add(1)
		if notify != nil {
			notify()
		}
	})
	if err != nil {
		return nil, err
	}
	if err := c.takeRing(); err != nil {
		return nil, errors.Join(err, c.inner.Close())
	}
	return c, nil
}

func (c *cq) takeRing() error {
	r, err := c.owner.device.CQRing(c.inner)
	if err != nil {
		return err
	}
	if err := checkRing("completion queue", r.Ring, blockSize, 2*blockSize, numberMask+1); err != nil {
		return err
	}
	if !holds(r.UAR.Memory, armOffset+doorbellSize, 8) {
		return unknownLayout("a UAR page of %d bytes", len(r.UAR.Memory))
	}
	c.blocks, c.wide, c.count = view[cqe](r.Memory), uint32(r.Stride/blockSize-1), uint32(r.Count)
	c.number, c.uar = r.Number, r.UAR
	c.record, err = newRecord(r.Record)
	return err
}

// place returns where in blocks the cqe of an index is.
func (c *cq) place(index uint32) uint32 { return index&(c.count-1)<<(c.wide&1) + c.wide }

// ours reports whether the adapter has written an entry on the lap of an index.
func (c *cq) ours(e *cqe, index uint32) bool {
	last := e.lastByte()
	return (last&ownerBit != 0) == (index&c.count != 0) && last>>4 != cqeInvalid
}

func (c *cq) Poll(into []verbs.Completion) (n int, err error) {
	if c.owner == nil {
		return 0, errClosed
	}
	for ; n < len(into); n++ {
		e := &c.blocks[c.place(c.next)]
		if !c.ours(e, c.next) {
			break
		}
		fromDevice()
		if !c.decode(e, &into[n]) {
			if n == 0 { // or else the next call gets here
				err = c.skip(e)
			}
			break
		}
		c.next++
	}
	if n > 0 {
		c.release()
	}
	return n, err
}

// release lets the adapter overwrite the entries that were read.
func (c *cq) release() {
	fromDevice()
	publish(&c.record[0], c.next&numberMask)
}

// skip consumes the next entry, which makes no sense, so that the queue works again once its
// QPs have been reset.
func (c *cq) skip(e *cqe) error {
	err := fmt.Errorf("an mlx5 completion of no known kind or request: %x: %w", e[:], syscall.EIO)
	c.next++
	c.release()
	return err
}

func (c *cq) understands(format byte) bool {
	return format <= scatter32 || format == scatter64 && c.wide != 0
}

// decode turns the next entry into a completion, and retires its request.
func (c *cq) decode(e *cqe, out *verbs.Completion) bool {
	p, format := c.qps.find(e.qp()), e.format()
	if p == nil || !c.understands(format) {
		return false
	}
	*out = verbs.Completion{QP: p.number}
	switch op := e.opcode(); {
	case op == cqeSent:
		out.ID, out.Length = p.send.complete(e.counter()), e.replyLength()
		if to := p.send.takeReply(e.counter()); format != 0 {
			out.Status = c.scatter(e, out.Length, to.first, to.second)
		}
	case op == cqeSendError:
		out.ID, out.Status, out.Vendor = p.send.complete(e.counter()), e.status(), e.vendor()
	case e.isReceive():
		slot := p.takeReceive(e)
		if slot == nil {
			return false
		}
		out.ID = slot.id
		if op == cqeReceiveError {
			out.Status, out.Vendor = e.status(), e.vendor()
			break
		}
		out.Length, out.SourceQP, out.SourceLID, out.HasGRH = e.length(), e.sourceQP(), e.sourceLID(), e.hasGRH()
		if format != 0 {
			out.Status = c.scatter(e, out.Length, slot.data, nil)
		}
	default:
		return false
	}
	return true
}

// inline returns the room for data in the next entry, whose format says that it has some.
func (c *cq) inline(e *cqe) []byte {
	if e.format() == scatter64 {
		return c.blocks[c.place(c.next)-1][:]
	}
	return e[:32]
}

// oldValue returns the result of an atomic that is inside the next entry. The adapter turns
// that to host order only on its way to a buffer. UCX knows that, in
// UCT_RC_MLX5_DEFINE_ATOMIC_LE_HANDLER; libmlx5 does not.
func (c *cq) oldValue(e *cqe) []byte {
	binary.NativeEndian.PutUint64(c.old[:], binary.BigEndian.Uint64(c.inline(e)))
	return c.old[:]
}

// scatter copies what the adapter left in the next entry instead of in the buffers.
func (c *cq) scatter(e *cqe, length uint32, first, second []byte) verbs.Status {
	data := c.inline(e)
	if int(length) > min(len(data), len(first)+len(second)) {
		return verbs.LocalLengthError
	}
	if e.opcode() == cqeSent && e.isAtomic() {
		data = c.oldValue(e)
	}
	if int(length) <= len(first) {
		memcopy.Copy(first[:length], data[:length])
	} else {
		copy(second, data[copy(first, data):length])
	}
	return verbs.Success
}

// purge removes the entries of a stopped QP, and frees their SRQ entries. The
// others move up to close the gaps, as the adapter goes on writing behind them.
func (c *cq) purge(p *qp) {
	end := c.next
	for end-c.next < c.count && c.ours(&c.blocks[c.place(end)], end) {
		end++
	}
	fromDevice()
	kept := end
	for index := end; index != c.next; {
		index--
		from := c.place(index)
		if e := &c.blocks[from]; e.qp() == p.number {
			if e.isReceive() {
				p.takeReceive(e)
			}
		} else if kept--; kept != index {
			to := c.place(kept)
			owner := c.blocks[to][63] & ownerBit
			copy(c.blocks[to-c.wide:to+1], c.blocks[from-c.wide:])
			c.blocks[to][63] = c.blocks[to][63]&^ownerBit | owner
		}
	}
	c.next = kept
	fromDevice()
	toDevice()
	publish(&c.record[0], c.next&numberMask)
}

func (c *cq) Arm() error {
	if c.owner == nil {
		return errClosed
	}
	word := c.events.Load()&3<<28 | c.next&numberMask
	publish(&c.record[1], word)
	if c.uar.Written != nil { // all CQs share the page, which a software device reads later
		c.owner.arming.Lock()
		defer c.owner.arming.Unlock()
	}
	writeRegister(&c.uar.Memory[armOffset], bits.ReverseBytes64(uint64(word)<<32|uint64(c.number)))
	if c.uar.Written != nil {
		c.uar.Written(armOffset, doorbellSize)
	}
	return nil
}

func (c *cq) Close() error {
	err := c.inner.Close()
	if err == nil {
		c.owner = nil
	}
	return err
}
