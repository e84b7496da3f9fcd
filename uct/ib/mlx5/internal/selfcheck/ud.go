package selfcheck

import (
	"fmt"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// qkey is not the UD transports', so that no stray packet of theirs arrives here.
const qkey = 0x5e1fc4ec

func (c *check) datagrams() error {
	to, err := c.queues.CreateAH(c.path.Attr)
	if err != nil {
		return err
	}
	c.open = append(c.open, to)
	qp, err := c.start(verbs.QPInit{Type: verbs.UD, QPLimits: verbs.QPLimits{Receives: queueSize}}, verbs.QPAttr{QKey: qkey},
		[...]verbs.QPMask{verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey, 0, verbs.AttrSendPSN})
	if err != nil {
		return err
	}
	lengths := []int{8, inline, verbs.MTU256.Bytes()}
	for n := range 3 * queueSize {
		length := lengths[n%len(lengths)]
		if err := c.datagram(qp, to, length); err != nil {
			return fmt.Errorf("a send of %d bytes: %w", length, err)
		}
	}
	return nil
}

func (c *check) datagram(qp verbs.QP, handle verbs.AH, length int) error {
	id, from, to := c.prepare(0, length)
	if err := c.receive(qp, qp, id, to, verbs.GRHSize+length); err != nil {
		return err
	}
	c.received[0].SourceQP = qp.Number()
	c.sent = append(c.sent, verbs.Completion{ID: id, QP: qp.Number()})
	r := verbs.SendRequest{ID: id, Op: verbs.OpSend, Flags: verbs.Signaled, AH: handle, DestQP: qp.Number(), QKey: qkey}
	r.Local[0] = c.segment(from, length)
	if length <= inline {
		r.Flags |= verbs.Inline
	}
	if err := c.exchange(func() error {
		_, err := qp.PostSend([]verbs.SendRequest{r})
		return err
	}); err != nil {
		return err
	}
	copy(c.want[to:], c.memory[to:][:verbs.GRHSize]) // which differs between link layers
	copy(c.want[to+verbs.GRHSize:], c.want[from:][:length])
	return c.compare(false)
}
