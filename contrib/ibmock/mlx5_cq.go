package ibmock

import (
	"cmp"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// The offsets in mlx5_cqe64 and mlx5_err_cqe.
const (
	cqeSourceLID = 22
	cqeSourceQP  = 24 // after a byte of flags
	cqeLength    = 44
	cqeVendor    = 54
	cqeSyndrome  = 55
	cqeQP        = 56 // after the request's opcode
	cqeCounter   = 60
	cqeKind      = 63 // with the format and the owner
	cqeBytes     = 64
)

// The values at cqeKind.
const (
	cqeSent         = 0x00
	cqeReceived     = 0x20
	cqeSendError    = 0xd0
	cqeReceiveError = 0xe0
	cqeInvalid      = 0xf0
	cqeHolds32      = 0x04
	cqeHolds64      = 0x08
)

const (
	uarBytes  = 4096
	armOffset = 0x20
)

var syndromes = map[verbs.Status]byte{
	verbs.LocalLengthError: 0x01, verbs.LocalOperationError: 0x02, verbs.LocalProtectionError: 0x04, verbs.Flushed: 0x05,
	verbs.RemoteInvalidRequest: 0x12, verbs.RemoteAccessError: 0x13, verbs.RemoteOperationError: 0x14,
	verbs.RetryExceeded: 0x15, verbs.RNRRetryExceeded: 0x16,
}

type ringCQ struct {
	object
	queues *ringQueues
	number uint32
	notify func()
	// ring is on the heap: elsewhere the race detector would ignore its owner
	// word, and report the buffers that a completion gives back.
	ring                 mlx5dv.Ring
	mapping, uar, record []byte
	next                 [wideCQEBytes]byte // the entry being made, in its last Stride bytes

	produced, events     uint32
	armed, late, overrun bool
}

func (r *ringQueues) CreateCQ(entries int, notify func()) (verbs.CQ, error) {
	d := r.device
	mapping, err := mapMemory(uarBytes + recordBytes)
	if err != nil {
		return nil, err
	}
	d.fabric.mu.Lock()
	defer d.fabric.mu.Unlock()
	ring := mlx5dv.Ring{Count: ringEntries(entries), Stride: cmp.Or(d.adapter.desc.CQESize, wideCQEBytes)}
	o, err := d.newCQ(entries, ring.Stride)
	if err != nil {
		unmap(mapping)
		return nil, err
	}
	d.fabric.serial++
	ring.Memory = make([]byte, ring.Count*ring.Stride)
	for i := range ring.Count {
		entryOf(&ring, i)[ring.Stride-1] = cqeInvalid
	}
	return &ringCQ{
		object: o, queues: r, number: d.fabric.serial & mask24, notify: notify,
		ring: ring, mapping: mapping, uar: mapping[:uarBytes:uarBytes], record: mapping[uarBytes:][:8:8],
	}, nil
}

func (cq *ringCQ) Poll([]verbs.Completion) (int, error) { return 0, errRingsOnly }
func (cq *ringCQ) Arm() error                           { return errRingsOnly }

func (cq *ringCQ) Close() error { return cq.closeWith(func() { unmap(cq.mapping) }) }

// room is how much data an entry holds.
func (cq *ringCQ) room() int { return cq.ring.Stride / 2 }

// begin starts an entry, and returns its last 64 bytes.
func (cq *ringCQ) begin(kind byte, qp uint32, counter uint16) []byte {
	clear(cq.next[:])
	e := cq.next[cqeBytes:]
	be.PutUint32(e[cqeQP:], qp)
	be.PutUint16(e[cqeCounter:], counter)
	e[cqeKind] = kind
	return e
}

func setError(e []byte, kind byte, status verbs.Status) {
	e[cqeKind], e[cqeSyndrome] = kind, syndromes[status]
	if status == verbs.RetryExceeded {
		e[cqeVendor] = 0x81
	}
}

// scatter puts data in the begun entry, over whichever fields are there.
func (cq *ringCQ) scatter(data []byte) {
	if e := cq.next[cqeBytes:]; len(data) > cqeBytes/2 {
		e[cqeKind] |= cqeHolds64
		copy(cq.next[:], data)
	} else if len(data) > 0 {
		e[cqeKind] |= cqeHolds32
		clear(e[:cqeBytes/2])
		copy(e, data)
	}
}

// commit gives the begun entry to the driver.
func (cq *ringCQ) commit() {
	d, count := cq.device, uint32(cq.ring.Count)
	if cq.overrun {
		return
	}
	// The consumer must be within the last count-1 entries.
	if cq.overrun = recordAhead(cq.record, cq.produced-count+1, mask24, cq.ring.Count-1) >= cq.ring.Count; cq.overrun {
		d.misuse(kindCQ, cq.number, fmt.Errorf("overrun: entry %d of a ring of %d is due, and the consumer record says %d",
			cq.produced&mask24, count, loadRecord(cq.record)))
		d.raise(verbs.Event{Type: verbs.EventCQError})
		return
	}
	for _, a := range d.fabric.writeBacks { // a poller does not wait for the end of the round
		a.writeBack()
	}
	to, from := entryOf(&cq.ring, int(cq.produced)), cq.next[len(cq.next)-cq.ring.Stride:]
	if cq.produced&count != 0 {
		from[len(from)-1] |= 1
	}
	last := len(from) - 4
	copyUnwatched(to[:last], from[:last])
	publish(to[last:], from[last:])
	cq.produced++
	cq.fire()
}

func (cq *ringCQ) fire() {
	if !cq.armed {
		return
	}
	cq.armed, cq.late = false, true
	if cq.events++; cq.notify != nil {
		cq.notify()
	}
}

func (cq *ringCQ) written(offset, length int) {
	cq.device.fabric.mu.Lock()
	defer cq.device.fabric.mu.Unlock()
	if err := cq.arm(offset, length); err != nil {
		cq.device.misuse(kindCQ, cq.number, fmt.Errorf("arming: %w", err))
	}
}

func (cq *ringCQ) arm(offset, length int) error {
	if cq.closed || offset != armOffset || length != 8 {
		return fmt.Errorf("%d bytes at %#x are not 8 bytes at %#x of an open CQ", length, offset, armOffset)
	}
	command, number := be.Uint32(cq.uar[offset:]), be.Uint32(cq.uar[offset+4:])
	sequence, unseen, late := command>>28, (cq.produced-command)&mask24, cq.late
	cq.late = false
	switch recorded := loadRecord(cq.record[4:]); {
	case number != cq.number:
		return fmt.Errorf("the doorbell names CQ %#x", number)
	case recorded != command:
		return fmt.Errorf("the doorbell says %#08x, and the record %#08x; write the record first", command, recorded)
	case command>>24&0xf != 0:
		return fmt.Errorf("command %d is not modelled", command>>24&0xf)
	case unseen > uint32(cq.ring.Count):
		return fmt.Errorf("the consumer index is %d after %d entries", command&mask24, cq.produced&mask24)
	case late && sequence == (cq.events-1)&3: // it crossed the event, and hardware ignores it
		return nil
	case sequence != cq.events&3:
		return fmt.Errorf("the sequence number is %d after %d events", sequence, cq.events)
	}
	if cq.armed = true; unseen > 0 {
		cq.fire()
	}
	return nil
}
