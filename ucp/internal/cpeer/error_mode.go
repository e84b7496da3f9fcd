package cpeer

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/stats"
	"github.com/ucxgo/ucxgo/ucs"
)

// If the mode that we propose is not that of the C program's endpoint, C logs an error, drops
// its side and tells us nothing. We know the cause only if its own Request has crossed ours.

// optionFor tells the user how to propose a mode.
func optionFor(mode ErrorMode) string {
	if mode == ErrorModePeer {
		return "set WorkerOptions.CErrorMode to CErrorModePeer"
	}
	return "set WorkerOptions.CErrorMode to CErrorModeNone"
}

// errorModeMismatch is for a Request of C's that has crossed ours with another mode.
func errorModeMismatch(theirs ErrorMode) error {
	if theirs > ErrorModePeer {
		return fmt.Errorf("%w: the C peer's endpoint has error mode %d; give it UCP_ERR_HANDLING_MODE_NONE or _PEER",
			ucs.ErrPeerFailed, theirs)
	}
	return fmt.Errorf("%w: the C peer's endpoint has the other error mode; %s", ucs.ErrPeerFailed, optionFor(theirs))
}

// suspectErrorMode adds the other mode to an error that a mismatch could have caused.
func suspectErrorMode(err error, proposed ErrorMode) error {
	if !errors.Is(err, ucs.ErrPeerFailed) {
		return err
	}
	other := ErrorModePeer
	if proposed == ErrorModePeer {
		other = ErrorModeNone
	}
	return fmt.Errorf("%w; if C UCX has logged a mismatch in error handling, %s", core.Undescribed(err), optionFor(other))
}

// Explain implements [core.Explainer]. A Reply does not settle the mode, since C compares it
// again if its program makes the endpoint later. A message of that program is taken to.
func (p *pairing) Explain(err error) error {
	if p.modeInDoubt && (p.stage == awaitReply || p.Endpoint.Traffic(stats.Received).Ops == 0) {
		return suspectErrorMode(err, p.errorMode)
	}
	return err
}

// Explain is for an error that comes after a client has sent its greeting.
func (g *Greeting) Explain(err error) error {
	if g.err != nil { // it has offered C no endpoint
		return err
	}
	return suspectErrorMode(err, g.worker.errorMode)
}
