package ucp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// outlet is the connection of a lane that sends on a channel. Closing it leaves the
// channel open.
type outlet struct {
	lane *lane
	// channels are the candidates, until one has taken the first message.
	channels       []*channel
	chosen, closed bool
}

// addOutlet offers k for what e sends.
func (e *Endpoint) addOutlet(k *channel) {
	out := e.paired.outlet
	if len(out.channels) == 0 {
		out.lane.local = k.local
	}
	if !out.chosen && !slices.Contains(out.channels, k) {
		out.channels = append(out.channels, k)
	}
	k.join(e)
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
	for i, k := range o.channels {
		if k.conn == nil {
			continue
		}
		err := k.conn.Send(id, header, payload, flags)
		if o.chosen || errors.Is(err, ucs.ErrInvalid) {
			return err
		} else if err == nil {
			o.channels, o.chosen, o.lane.local = o.channels[i:i+1], true, k.local
			return nil
		}
	}
	return uct.ErrBusy // or the channel's failure is being handled
}

func (o *outlet) Flush(c uct.Completion) (bool, error) {
	if conn := o.conn(); conn != nil {
		return conn.Flush(&outletFlush{o, c})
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
