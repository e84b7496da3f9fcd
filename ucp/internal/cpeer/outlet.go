package cpeer

import (
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/uct"
)

// outlet is the [uct.Endpoint] of a lane that sends on a channel. Closing it leaves the
// channel open.
type outlet struct {
	lane *core.Lane
	// channel is nil at first, and may be replaced until the first message is queued.
	channel *channel
	closed  bool
}

// newOutlet gives an endpoint its message lane.
func newOutlet(e *core.Endpoint) *outlet {
	o := &outlet{lane: e.NewLane(nil, 0)}
	o.lane.Borrow(o)
	e.AddLane(o.lane)
	e.SetMessages(o.lane)
	return o
}

func (o *outlet) use(c *channel) { o.channel, o.lane.Iface = c, c.iface }

// conn is nil if the channel has failed.
func (o *outlet) conn() uct.Endpoint {
	if o.channel == nil {
		return nil
	}
	return o.channel.conn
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
	if conn := o.conn(); conn != nil {
		return conn.Send(id, header, payload, flags)
	}
	return uct.ErrBusy // its failure is being handled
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
