package rc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/uctext/recovery"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// failure describes a failed completion.
func (e *endpoint) failure(c verbs.Completion) error {
	c.QP = e.number
	err := e.path.Failure(c)
	switch c.Status {
	case verbs.RemoteAccessError:
		return cause.Also(cause.Also(err, recovery.ErrRefused), recovery.ErrReset)
	case verbs.LocalProtectionError, verbs.Flushed: // the latter if a request of the peer's has broken the QP
		return cause.Also(err, recovery.ErrReset)
	default:
		return err
	}
}

// report tells the handler of a failure, inside Progress.
func (e *endpoint) report(err error) {
	if h := e.handler; h != nil {
		e.handler, e.err = nil, err
		if _, goesOn := h.(recovery.Handler); goesOn {
			e.late = h
		}
		h.Failed(err)
	}
}

// doom fails the endpoint, behind the completions that it has already.
func (e *endpoint) doom(cause error) {
	e.doomWith(fmt.Errorf("%w: %w, on %v", ucs.ErrPeerFailed, cause, e))
}

func (e *endpoint) doomWith(err error) {
	if !e.working() && !errors.Is(e.err, errUnconnected) {
		return
	}
	e.salvage()
	i := e.iface
	e.err, i.doomed, i.unsettled = err, append(i.doomed, e), true
	i.wake()
}

func (i *iface) reportDoomed() (work int) {
	if i.unsettled || len(i.backlog) > 0 {
		return 1
	}
	for _, e := range i.doomed {
		e.report(e.err)
	}
	work, i.doomed = len(i.doomed), nil
	return work
}

// breakDown fails every endpoint, as their shared queues no longer work.
func (i *iface) breakDown(cause error) {
	i.broken = cause
	for _, e := range i.endpoints.all {
		e.doom(cause)
	}
}

// checkPort fails the endpoints whose source address is gone. A QP keeps the
// index of its GID, so one that came back at another is gone too. A link
// that is down may be back before the adapter runs out of retries.
func (i *iface) checkPort() {
	s := i.view.Port.State()
	for _, e := range i.endpoints.all {
		local, attr := &e.path.Local, &e.path.Attr
		switch {
		case !e.working():
		case s.Down && !s.RoCE(): // its addresses are in doubt until it is active
		case s.Err != nil && !s.Down:
			e.doom(fmt.Errorf("our port has failed: %s", s.Err.Error()))
		case !s.RoCE() && local.LID != s.Attr.LID:
			e.doom(fmt.Errorf("our LID has changed to %d", s.Attr.LID))
		case e.path.PKeyIndex != i.view.PKeyIndex():
			e.doom(errors.New("our partition table has changed"))
		case attr.Global && !slices.ContainsFunc(s.Table, func(g adapter.Entry) bool {
			return g.Index == attr.GIDIndex && g.GID == local.GID
		}):
			e.doom(fmt.Errorf("our GID has left index %d", attr.GIDIndex))
		}
		if s.Down {
			e.tellOfStall(false)
		}
	}
}
