package cpeer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// outlet is the [uct.Endpoint] of a lane that sends on a channel. Closing it leaves the
// channel open.
type outlet struct {
	lane *core.Lane
	// channels are the candidates, until one has taken the first message and is chosen.
	channels       []*channel
	chosen, closed bool
}

// newOutlet gives an endpoint its message lane.
func newOutlet(e *core.Endpoint) *outlet {
	o := &outlet{lane: e.NewLane(nil, 0)}
	o.lane.Borrow(o)
	e.AddLane(o.lane)
	e.SetMessages(o.lane)
	return o
}

func (o *outlet) add(c *channel) {
	if len(o.channels) == 0 {
		o.lane.Iface = c.iface
	}
	if !o.chosen && !slices.Contains(o.channels, c) {
		o.channels = append(o.channels, c)
	}
}

func (o *outlet) remove(c *channel) {
	o.channels = slices.DeleteFunc(o.channels, func(other *channel) bool { return other == c })
}

// conn is nil if the channel has failed.
func (o *outlet) conn() uct.Endpoint {
	if len(o.channels) == 0 {
		return nil
	}
	return o.channels[0].conn
}

func (o *outlet) String() string {
	if path, ok := o.conn().(fmt.Stringer); ok {
		return path.String()
	}
	return "to C UCX"
}

func (o *outlet) MaxMessage() int {
	if conn := o.conn(); conn != nil {
		return conn.MaxMessage()
	}
	return uct.MinMessage
}

func (o *outlet) Send(id uint8, header, payload []byte, flags uct.Flags) error {
	for i, c := range o.channels {
		if c.conn == nil {
			continue
		}
		err := c.conn.Send(id, header, payload, flags)
		if o.chosen || errors.Is(err, ucs.ErrInvalid) {
			return err
		}
		if err == nil {
			o.channels, o.chosen, o.lane.Iface = o.channels[i:i+1], true, c.iface
			return nil
		}
	}
	return uct.ErrBusy // or a channel has failed, which is being handled
}

func (o *outlet) Flush(done uct.Completion) (bool, error) {
	if conn := o.conn(); conn != nil {
		return conn.Flush(&outletFlush{o, done})
	}
	return false, uct.ErrBusy
}

func (o *outlet) Close() error {
	o.closed = true
	return nil
}

// outletFlush keeps the promise that nothing completes after Close.
type outletFlush struct {
	outlet *outlet
	then   uct.Completion
}

func (f *outletFlush) Complete(err error) {
	if !f.outlet.closed {
		f.then.Complete(err)
	}
}
