package ucp_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// sendLastAndShutDown has the receiver use its cma lane right after the sender has closed,
// so that it learns of the end there before it has read the message lane.
func sendLastAndShutDown(ctx context.Context, a, b *gtest.Node, key []byte, id uint16) error {
	ep, err := a.Worker.Connect(ctx, b.Worker.Address())
	if err != nil {
		return err
	}
	if err := ep.SendActive(ctx, id, nil, nil); err != nil {
		return err
	}
	hello, err := b.Worker.RecvActive(ctx, id, nil, nil)
	if err != nil {
		return err
	}
	r, err := hello.From.Import(ctx, key)
	if err != nil {
		return err
	}
	time.Sleep(2 * time.Millisecond) // so that the message lane goes idle
	if err := errors.Join(ep.SendTag(ctx, uint64(id), []byte("last")), ep.Shutdown(ctx)); err != nil {
		return err
	}
	_ = r.Put(ctx, 0, make([]byte, 8)) // it may succeed or fail
	_, err = b.Worker.RecvTag(ctx, uint64(id), ucp.ExactMask, make([]byte, 4))
	return err
}

func TestASecondLanesEndLosesNoMessage(t *testing.T) {
	for _, tls := range []string{"cma,tcp", "posix,cma"} {
		t.Run(tls, func(t *testing.T) {
			a, b := pairOn(t, tls, ibmock.Faults{})
			key := a.Register(make([]byte, 64), readWrite).Export()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var clients sync.WaitGroup
			errs := make([]error, 16)
			for id := range errs {
				clients.Go(func() {
					for round := 0; round < 50 && errs[id] == nil; round++ {
						errs[id] = sendLastAndShutDown(ctx, a, b, key, uint16(id))
					}
				})
			}
			clients.Wait()
			require.NoError(t, errors.Join(errs...))
		})
	}
}
