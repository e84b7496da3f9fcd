package gtest

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

// Route is two nodes, and the way that RMA between them must go.
type Route struct {
	Initiator, Target *Node // may be the same
	// Transport names the one that carries puts and gets.
	Transport string
	// Heap makes regions of registered slices, not with Alloc.
	Heap bool
	// Emulated is set if puts and gets need the target's software.
	Emulated bool
}

type tripCase struct {
	name string
	run  func(*trip)
}

func runTrips(t *testing.T, newRoute func(t *testing.T) Route, cases []tripCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := newRoute(t)
			c.run(&trip{T: t, Route: r, ctx: bounded(t), ep: r.Initiator.Connect(r.Target)})
		})
	}
}

// trip is one subtest of [RMA] or [Messages].
type trip struct {
	*testing.T
	Route
	ctx context.Context
	ep  *ucp.Endpoint
}

func (t *trip) started(req ucp.Request, err error) ucp.Request {
	t.Helper()
	require.NoError(t, err)
	return req
}

// ended returns a context that is cancelled already.
func (t *trip) ended() context.Context {
	ctx, cancel := context.WithCancel(t.ctx)
	cancel()
	return ctx
}

func (t *trip) same(want, got []byte) {
	t.Helper()
	if bytes.Equal(want, got) {
		return
	}
	require.Len(t, got, len(want))
	for i := range want {
		require.Equal(t, want[i], got[i], "byte %d of %d", i, len(want))
	}
}

// together runs f on n goroutines.
func (t *trip) together(n int, f func(i int) error) {
	t.Helper()
	results := make(chan error, n)
	for i := range n {
		go func() { results <- f(i) }()
	}
	var err error
	for range n {
		err = errors.Join(err, <-results)
	}
	require.NoError(t, err)
}
