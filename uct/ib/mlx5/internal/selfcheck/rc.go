package selfcheck

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// operand has no two bytes alike, so that any other order shows.
const operand = 0x0102030405060708

// operation is one RC request.
type operation struct {
	name   string
	op     verbs.Opcode
	length int
	inline bool
	split  bool // into two segments
}

func (o operation) atomic() bool { return o.op == verbs.OpFetchAdd || o.op == verbs.OpCompareSwap }

// needsCompletion reports whether the reply may arrive inside one.
func (o operation) needsCompletion() bool {
	return o.atomic() || o.op == verbs.OpRead && o.length <= mlx5dv.MaxInlineResponse
}

// operations has entries of one block and of several, data that fits in either half of a
// completion, and messages of more than one packet.
func (c *check) operations(maxInline int) []operation {
	all := []operation{
		{name: "an inline send", op: verbs.OpSend, length: 8, inline: true},
		{name: "an inline send", op: verbs.OpSend, length: 50, inline: true},
		{name: "an inline send", op: verbs.OpSend, length: maxInline, inline: true},
		{name: "a send", op: verbs.OpSend, length: 1500},
		{name: "a send of two segments", op: verbs.OpSend, length: 300, split: true},
		{name: "an inline write", op: verbs.OpWrite, length: 8, inline: true},
		{name: "an inline write", op: verbs.OpWrite, length: maxInline, inline: true},
		{name: "a write", op: verbs.OpWrite, length: 1500},
		{name: "a write", op: verbs.OpWrite},
		{name: "a read", op: verbs.OpRead, length: 24},
		{name: "a read", op: verbs.OpRead, length: mlx5dv.MaxInlineResponse},
		{name: "a read", op: verbs.OpRead, length: 1500},
		{name: "a fetch-add", op: verbs.OpFetchAdd, length: 8},
		{name: "a compare-swap", op: verbs.OpCompareSwap, length: 8},
	}
	return slices.DeleteFunc(all, func(o operation) bool { return o.atomic() && !c.atomics })
}

// loop is an RC QP that is connected to itself.
type loop struct {
	*check
	srq  verbs.SRQ
	qp   verbs.QP
	work adapter.WorkQueue
}

// reliable checks the calls of package verbs, and then those that package rc makes.
func (c *check) reliable() error {
	l, err := c.newLoop()
	if err != nil {
		return err
	}
	maxInline := l.qp.Limits().Inline
	if err := l.runAll(maxInline, l.postSend); err != nil {
		return err
	}

	if l, err = c.newLoop(); err != nil {
		return err
	}
	defer func() { c.reader = nil }()
	if c.reader, err = c.newReader(l.srq, l.qp); err != nil {
		return err
	}
	return l.runAll(adapter.MaxInline(l.work, maxInline), l.postWork)
}

func (c *check) newLoop() (*loop, error) {
	srq, err := c.queues.CreateSRQ(readerBuffers)
	if err != nil {
		return nil, err
	}
	c.open = append(c.open, srq)
	qp, err := c.start(verbs.QPInit{Type: verbs.RC, SRQ: srq, InlineResponse: mlx5dv.MaxInlineResponse}, verbs.QPAttr{
		Access: c.rights(), Path: c.path.Attr, PathMTU: min(c.path.MTU, verbs.MTU1024),
		ReadsIn: 1, ReadsOut: 1, Timeout: 12, Retries: 3, RNRRetries: 3, RNRTimer: 1,
	}, [...]verbs.QPMask{
		verbs.AttrAccess | verbs.AttrPKeyIndex | verbs.AttrPort,
		verbs.AttrPath | verbs.AttrPathMTU | verbs.AttrDestQP | verbs.AttrRecvPSN | verbs.AttrReadsIn | verbs.AttrRNRTimer,
		verbs.AttrTimeout | verbs.AttrRetries | verbs.AttrRNRRetries | verbs.AttrSendPSN | verbs.AttrReadsOut,
	})
	if err != nil {
		return nil, err
	}
	return &loop{c, srq, qp, adapter.NewBatch(maxBatch).WorkQueue(qp)}, nil
}

// runAll runs each operation alone, and in batches.
func (l *loop) runAll(maxInline int, post func([]verbs.SendRequest) error) error {
	for _, size := range []int{1, maxBatch - 1, maxBatch} {
		for batch := range slices.Chunk(l.operations(maxInline), size) {
			if err := l.run(batch, post); err != nil {
				return err
			}
		}
	}
	return nil
}

// run posts a batch with one doorbell, and checks what it has done.
func (l *loop) run(batch []operation, post func([]verbs.SendRequest) error) (err error) {
	requests, names, late := make([]verbs.SendRequest, len(batch)), make([]string, len(batch)), false
	for area, o := range batch {
		r := &requests[area]
		if *r, err = l.request(area, o); err != nil {
			return err
		}
		if o.needsCompletion() || area == len(batch)-1 {
			r.Flags |= verbs.Signaled
			l.sent = append(l.sent, verbs.Completion{ID: r.ID, QP: l.qp.Number()})
		}
		names[area] = fmt.Sprintf("%s of %d bytes", o.name, o.length)
		late = late || o.op == verbs.OpWrite || o.atomic()
	}
	err = l.exchange(func() error { return post(requests) })
	if err == nil {
		err = l.compare(late)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(names, ", then "), err)
	}
	return nil
}

// request sets an area up for an operation, and notes what that must leave there.
func (l *loop) request(area int, o operation) (r verbs.SendRequest, err error) {
	id, from, to := l.prepare(area, o.length)
	copy(l.want[to:], l.want[from:][:o.length])
	r = verbs.SendRequest{ID: id, Op: o.op, RemoteKey: l.mr.RKey()}
	if o.inline {
		r.Flags = verbs.Inline
	}
	r.Local[0], r.RemoteAddress = l.segment(to, o.length), l.address(from)
	switch old := binary.NativeEndian.Uint64(l.want[from:]); o.op {
	case verbs.OpSend:
		r.Local[0] = l.segment(from, o.length)
		if o.split {
			r.Local = [2]verbs.Segment{l.segment(from, 1), l.segment(from+1, o.length-1)}
		}
		err = l.receive(l.srq, l.qp, id, to, o.length)
	case verbs.OpWrite:
		r.Local[0], r.RemoteAddress = l.segment(from, o.length), l.address(to)
	case verbs.OpFetchAdd:
		r.Operand = operand
		binary.NativeEndian.PutUint64(l.want[from:], old+operand)
	case verbs.OpCompareSwap:
		r.Operand, r.Compare = operand, old
		binary.NativeEndian.PutUint64(l.want[from:], operand)
	case verbs.OpRead:
	}
	return r, err
}

func (l *loop) postSend(requests []verbs.SendRequest) error {
	_, err := l.qp.PostSend(requests)
	return err
}

// postWork gives each request to the function that package rc has for it.
func (l *loop) postWork(requests []verbs.SendRequest) error {
	for _, r := range requests {
		local, isInline := &r.Local[0], r.Flags&verbs.Inline != 0
		data := local.Data
		switch {
		case isInline && r.Op == verbs.OpSend:
			l.work.AddSend(r.ID, data[0], data[1:4], data[4:])
		case isInline:
			l.work.AddWrite(r.ID, r.RemoteAddress, r.RemoteKey, data)
		case len(data) == 0 || len(r.Local[1].Data) > 0 || r.Op == verbs.OpFetchAdd || r.Op == verbs.OpCompareSwap:
			l.work.Add(&r)
		case r.Op == verbs.OpSend:
			l.work.AddTransfer(r.ID, adapter.Send, 0, 0, local, data)
		case r.Op == verbs.OpWrite:
			l.work.AddTransfer(r.ID, adapter.Write, r.RemoteAddress, r.RemoteKey, local, data)
		case r.Flags&verbs.Signaled != 0:
			l.work.AddTransfer(r.ID, adapter.SignaledRead, r.RemoteAddress, r.RemoteKey, local, data)
		default:
			l.work.AddTransfer(r.ID, adapter.Read, r.RemoteAddress, r.RemoteKey, local, data)
		}
	}
	return l.work.Post(true)
}
