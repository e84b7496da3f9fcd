package ibmock

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	defaultBlueFlame = 256
	// roundsPerDoorbell is how long a poster lends its CPU to the fabric. A driver
	// polls rings without calling us, so a spinning one would starve it.
	roundsPerDoorbell = 64
)

// register is a doorbell that QPs share.
type register struct {
	device *device
	memory []byte // nil once its last QP is closed
	half   int    // 0 without BlueFlame
	qps    map[uint32]*ringQP
	last   int // the offset of the half that was rung last, or -1
	filled int // the bytes so far of a BlueFlame write that comes in pieces
}

func (r *ringQueues) nextRegister() (*register, error) {
	slot := &r.registers[r.made%len(r.registers)]
	if r.made++; *slot == nil || (*slot).memory == nil {
		half := max(0, cmp.Or(r.device.adapter.desc.BlueFlame, defaultBlueFlame))
		memory, err := mapMemory(max(2*half, len(control{})))
		if err != nil {
			return nil, err
		}
		*slot = &register{device: r.device, memory: memory, half: half, qps: map[uint32]*ringQP{}, last: -1}
	}
	return *slot, nil
}

func (r *register) leave(qp uint32) {
	if delete(r.qps, qp); len(r.qps) == 0 {
		unmap(r.memory)
		r.memory = nil
	}
}

func (r *register) written(offset, length int) {
	f := r.device.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	r.take(offset, length)
	f.wakeStarved()
	for i := 0; i < roundsPerDoorbell && f.busy.Load(); i++ {
		f.round()
	}
}

func (r *register) take(offset, length int) {
	start, size := offset-r.filled, r.filled+length
	r.filled = 0
	if start != 0 && start != r.half || size < len(control{}) || start+size > len(r.memory) {
		r.refuse(0, fmt.Errorf("%d bytes at %#x do not start a half of a register of %d", length, offset, len(r.memory)))
		return
	}
	data := r.memory[start:][:size]
	c := control(data)
	var err error
	switch whole := int(c.blocks()) * blockBytes; {
	case r.half > 0 && start == r.last:
		err = fmt.Errorf("wrong half: the register was rung at %#x last time too", start)
	case size == len(c):
	case size%blockBytes != 0 || size > whole || whole > r.half:
		err = fmt.Errorf("a BlueFlame write of %d bytes, for an entry of %d and a half of %d", size, whole, r.half)
	case size < whole:
		r.filled = size
		return
	}
	r.last = start
	if q := r.qps[c.qp()]; q == nil {
		r.refuse(c.qp(), errors.New("no QP of that number has this register"))
	} else {
		if err == nil {
			err = q.checkDoorbell(data)
		}
		q.announce(err)
	}
}

// refuse handles a doorbell that names no QP: it fails those that were posting.
func (r *register) refuse(named uint32, problem error) {
	r.device.misuse(kindQP, named, fmt.Errorf("doorbell: %w", problem))
	for _, q := range r.qps {
		if q.recorded() != q.rung {
			q.announce(problem)
		}
	}
}

func (q *ringQP) recorded() uint16 { return uint16(loadRecord(q.record[4:])) }

// checkDoorbell wants data to be the start, or all, of the last recorded entry.
func (q *ringQP) checkDoorbell(data []byte) error {
	end, rung := q.recorded(), control(data)
	switch state := q.engine.attr.State; {
	case state != verbs.StateRTS && state != verbs.StateError:
		return errors.New("the QP is not ready to send")
	case end == q.rung:
		return fmt.Errorf("the record still says %d; write it first", end)
	case int(end-q.rung)+int(q.rung-q.freed) > q.send.Count:
		return fmt.Errorf("ring overrun: the record says %d, completions have freed up to %d, and the ring has %d blocks", end, q.freed, q.send.Count)
	}
	var last control
	for at := q.rung; at != end; at += last.blocks() {
		last = control(q.block(at))
		if err := last.check(at, q.engine.number); err != nil {
			return fmt.Errorf("send entry %d: %w", at, err)
		}
		if last.blocks() > end-at {
			return fmt.Errorf("the record says %d, which is inside entry %d of %d blocks", end, at, last.blocks())
		}
	}
	if rung != last {
		return fmt.Errorf("it says %x, and the last recorded entry starts with %x", rung, last)
	}
	data = data[:min(len(data), last.segments()*segmentBytes)]
	for at := last.index(); len(data) > 0; at++ {
		n := min(len(data), blockBytes)
		if !bytes.Equal(data[:n], q.block(at)[:n]) {
			return fmt.Errorf("the BlueFlame bytes differ from block %d of the ring", at)
		}
		data = data[n:]
	}
	return nil
}

// announce queues the recorded entries. After a problem the first of them fails.
func (q *ringQP) announce(problem error) {
	f, refused := q.device.fabric, problem != nil
	due := f.due()
	left := int(q.recorded() - q.rung)
	if refused {
		q.misuse(fmt.Errorf("doorbell: %w", problem))
		if left == 0 || left > q.send.Count {
			left = 1
		}
	}
	for ; left > 0; refused = false {
		blocks := control(q.block(q.rung)).blocks()
		q.pending.push(announced{q.rung, blocks, refused, due})
		q.rung += blocks
		left -= int(blocks)
	}
	switch q.engine.attr.State {
	case verbs.StateRTS:
		f.schedule(q.engine)
	case verbs.StateError:
		q.engine.flush()
	default:
		q.nextSend()
		q.engine.failSend(verbs.LocalOperationError)
	}
}
