package ucp_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// keyedReceive is a receive whose sender has stopped with the key to its buffer in its hand.
type keyedReceive struct {
	clock    *gtest.Clock // the receiver's
	endpoint *ucp.Endpoint
	request  ucp.Request
}

// outwait lets the receiver's time pass until the receive has ended.
func (r *keyedReceive) outwait(ctx context.Context) error {
	result := make(chan error, 1)
	go func() { result <- r.request.Wait(ctx) }()
	step := time.Second
	if ctx.Err() != nil {
		step = 50 * time.Millisecond // for the graces, far ahead of the peer timeout
	}
	for {
		select {
		case err := <-result:
			return err
		case <-time.After(time.Millisecond):
			r.clock.Advance(step)
		}
	}
}

func TestTheEndOfAReceiveStopsASenderThatHasItsKey(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	timeOut := func(r *keyedReceive) error { return r.outwait(t.Context()) }
	for name, c := range map[string]struct {
		end                func(*keyedReceive) error
		want               error
		imports, endsPeers bool
	}{
		"cancel":                   {end: func(r *keyedReceive) error { return r.outwait(ended) }, want: context.Canceled},
		"timeout of the operation": {end: timeOut, want: ucs.ErrTimeout, imports: true},
		"timeout of the endpoint":  {end: timeOut, want: ucs.ErrTimeout, endsPeers: true},
		"shutdown": {want: ucs.ErrClosed, endsPeers: true, end: func(r *keyedReceive) error {
			_ = r.endpoint.Shutdown(ended) // which says that it was given up
			return r.request.Wait(t.Context())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{100 << 10, 1 << 20} {
				var stopped sync.RWMutex
				a := tappedNode(t, ucp.Options{}, func(id uint8, _ []byte) bool {
					if id == wire.IDRTR {
						stopped.RLock()
						defer stopped.RUnlock()
					}
					return true
				})
				clock := gtest.NewClock()
				b := gtest.NewNode(t, ucp.Options{Clock: clock})
				ep, buf := a.Connect(b), b.Alloc(size, readWrite).Bytes()
				send := func() (ucp.Request, ucp.Message) {
					req, err := ep.StartSendTagSync(1, bytes.Repeat([]byte{1}, size))
					require.NoError(t, err)
					m, err := b.Worker.ClaimTag(t.Context(), 1, ucp.ExactMask)
					require.NoError(t, err)
					return req, m
				}
				for range 2 { // after which the sender has the region mapped
					req, m := send()
					require.NoError(t, m.Read(t.Context(), buf))
					require.NoError(t, req.Wait(t.Context()))
				}
				clear(buf)
				req, m := send()
				if c.imports {
					b.Import(m.From, a.Alloc(8, readWrite))
				}

				stopped.Lock()
				read, err := m.StartRead(buf)
				if err == nil {
					err = c.end(&keyedReceive{clock, m.From, read})
				}
				stopped.Unlock()
				require.ErrorIs(t, err, c.want)
				if err := req.Wait(t.Context()); !c.endsPeers {
					require.NoError(t, err)
					requireUsable(t, ep, b)
				}
				require.True(t, bytes.Equal(make([]byte, size), buf), "the sender wrote after the receive had ended")
			}
		})
	}
}
