package rc

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// connectWait is how long Connect gives the step to RTR. That takes a millisecond
// if the peer's MAC address is known, as after a wireup, and a packet that comes
// before it costs the peer a whole retry timeout.
const connectWait = 20 * time.Millisecond

func (e *endpoint) Connect(device uct.Address, endpoint []byte) (err error) {
	i := e.iface
	if e.connected {
		return fmt.Errorf("%w: %v is connected already", ucs.ErrInvalid, e)
	} else if e.err != errUnconnected { //nolint:errorlint // a state, never wrapped
		return e.err
	}
	parse := parseAddress
	if e.tagged {
		parse = parseMLX5Address
	}
	if e.peer, err = parse(endpoint); err != nil {
		return err
	}
	if e.path, err = i.view.Path(device.Device); err != nil {
		return err
	}
	e.connected = true
	e.maxMessage = min(i.segment, int(e.peer.segment)) - e.framing()
	e.credits = newCredits(&i.tuning, int(e.peer.receives))
	if err := e.initialize(); err != nil {
		e.err = e.unreachable(err)
		return e.err
	}
	done, err := i.resolver.Start(&e.path, connectWait, e.bringUp, e.broughtUp)
	switch {
	case !done:
		e.connecting, e.err = true, uct.ErrBusy
	case err != nil:
		e.err = e.unreachable(err)
		return e.err
	default:
		e.err = nil
		i.keepAlive(e)
	}
	return nil
}

func (e *endpoint) unreachable(cause error) error {
	return fmt.Errorf("%w: connect %v: %w", ucs.ErrUnreachable, e, cause)
}

// broughtUp ends a Connect that has returned already.
func (e *endpoint) broughtUp(err error) {
	i := e.iface
	if e.connecting = false; err == nil {
		i.keepAlive(e)
	}
	switch {
	case errors.Is(e.err, errClosed):
		if err := e.Close(); err != nil {
			i.view.Env.Log.Warn("closing an RC endpoint", zap.Error(err))
		}
	case err != nil:
		e.doomWith(e.unreachable(err))
	case e.working():
		e.err, i.refused, i.roomier = nil, true, true
	}
}

// initialize takes the QP to its first state, in which it accepts receive buffers.
func (e *endpoint) initialize() error {
	view := e.iface.view
	attr := verbs.QPAttr{
		State: verbs.StateInit, Access: verbs.LocalWrite | verbs.RemoteWrite | verbs.RemoteRead,
		PKeyIndex: e.path.PKeyIndex, Port: view.Port.Number,
	}
	if view.Device.Attr.Atomics {
		attr.Access |= verbs.RemoteAtomic
	}
	err := e.qp.Modify(&attr, verbs.AttrState|verbs.AttrAccess|verbs.AttrPKeyIndex|verbs.AttrPort)
	if err != nil || e.own == nil {
		return err
	}
	return e.own.Refill()
}

// bringUp takes the QP on to RTS. As in UCX, both PSNs start at 0. It may run
// on another goroutine, so it reads only what no longer changes.
func (e *endpoint) bringUp() error {
	i := e.iface
	attr := verbs.QPAttr{
		State: verbs.StateRTR, Path: e.path.Attr, PathMTU: e.path.MTU, DestQP: e.peer.qp,
		ReadsIn: i.readsIn, ReadsOut: min(i.readsOut, int(e.peer.reads)),
		Timeout: i.timeout, Retries: i.retries, RNRRetries: i.rnrRetries, RNRTimer: i.rnrTimer,
	}
	if err := e.qp.Modify(&attr, verbs.AttrState|verbs.AttrPath|verbs.AttrPathMTU|verbs.AttrDestQP|verbs.AttrRecvPSN|
		verbs.AttrReadsIn|verbs.AttrRNRTimer); err != nil {
		return err
	}
	attr.State = verbs.StateRTS
	return e.qp.Modify(&attr, verbs.AttrState|verbs.AttrTimeout|verbs.AttrRetries|verbs.AttrRNRRetries|verbs.AttrSendPSN|
		verbs.AttrReadsOut)
}
