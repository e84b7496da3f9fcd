package nixl

import (
	"context"
	"errors"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// link is one attempt to connect to a peer, and then its endpoint. All who need the peer
// share it, so no caller's deadline ends it.
type link struct {
	giveUp context.CancelFunc
	// settled is closed once ep or err is set.
	settled chan struct{}
	ep      *ucp.Endpoint
	err     error
}

// connect does not wait for the peer. The caller holds a.mu, and has found the agent open.
func (a *Agent) connect(address []byte) (*link, error) {
	future, err := a.worker.StartConnect(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background()) // the worker's Close ends the wait too
	l := &link{giveUp: cancel, settled: make(chan struct{})}
	a.tasks.Go(func() {
		defer cancel()
		l.ep, l.err = future.Wait(ctx)
		if errors.Is(l.err, context.Canceled) { // which is no caller's context
			l.err = ucs.ErrClosed
		}
		close(l.settled)
	})
	return l, nil
}

func (l *link) ended() bool {
	select {
	case <-l.settled:
		return l.err != nil || l.ep.Err() != nil
	default:
		return false
	}
}

func (l *link) endpoint(ctx context.Context) (*ucp.Endpoint, error) {
	select {
	case <-l.settled:
		return l.ep, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// close delivers what was sent, as [ucp.Endpoint.Close] does.
func (l *link) close() error {
	l.giveUp()
	<-l.settled
	if l.err != nil {
		return nil
	}
	return l.ep.Close()
}

// abandon is close where nobody waits for it. What is pending reports its own failure.
func (l *link) abandon() { _ = l.close() }
