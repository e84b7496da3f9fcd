package ucp_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestALogHookMayCallTheWorker(t *testing.T) {
	var worker atomic.Pointer[ucp.Worker]
	called := make(chan ucp.Stats, 10)
	core, _ := observer.New(zap.InfoLevel)
	o := options(false)
	o.Secret = []byte("other")
	o.Logger = zap.New(core, zap.Hooks(func(zapcore.Entry) error {
		if w := worker.Load(); w != nil && len(called) == 0 {
			called <- w.Stats()
		}
		return nil
	}))
	server := gtest.NewNode(t, o)
	worker.Store(server.Worker)
	_, err := newNode(t, false).Worker.Connect(soon(t), server.Worker.Address())
	require.ErrorIs(t, err, ucs.ErrRejected)
	select {
	case <-called:
	case <-soon(t).Done():
		require.Fail(t, "the hook has not returned")
	}
}
