package ucp_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

func TestAWorkerKeepsNoBufferAlive(t *testing.T) {
	const large = 1 << 20
	for _, tls := range []string{"rc_x", "rc_v", "ud_x", "posix", "cma", "tcp"} {
		t.Run(tls, func(t *testing.T) {
			node := func(o ucp.Options) *gtest.Node { return gtest.NewNode(t, o) }
			if tls[2] == '_' {
				node = gtest.NewFabric(t, ibmock.RoCEHost()).NewNode
			}
			o := options(true, "UCX_TLS="+tls)
			a, b := node(o), node(o)
			ep := a.Connect(b)
			remote := a.Import(ep, b.Alloc(large, readWrite))
			exchange := func(ctx context.Context, src, dst []byte) error {
				send, err := ep.StartSendTag(1, src)
				require.NoError(t, err)
				_, err = b.Worker.RecvTag(ctx, 1, math.MaxUint64, dst)
				require.NoError(t, err)
				return send.Wait(ctx)
			}
			for name, c := range map[string]struct {
				owner *gtest.Node
				use   func(context.Context, []byte) error
			}{
				"put":     {a, func(ctx context.Context, buf []byte) error { return remote.Put(ctx, 0, buf) }},
				"get":     {a, func(ctx context.Context, buf []byte) error { return remote.Get(ctx, 0, buf) }},
				"send":    {a, func(ctx context.Context, buf []byte) error { return exchange(ctx, buf, make([]byte, len(buf))) }},
				"receive": {b, func(ctx context.Context, buf []byte) error { return exchange(ctx, make([]byte, len(buf)), buf) }},
			} {
				for _, size := range []int{8, 5000, large} {
					for _, registered := range []bool{false, true} {
						held := lend(t, c.owner, size, registered, c.use)
						freed := func() bool {
							runtime.GC()
							return held.Value() == nil
						}
						require.Eventually(t, freed, 10*time.Second, time.Millisecond, "%s of %d bytes, registered: %t", name, size, registered)
					}
				}
			}
		})
	}
}

// lend uses a new buffer once.
func lend(t *testing.T, owner *gtest.Node, size int, registered bool, use func(context.Context, []byte) error) weak.Pointer[byte] {
	buf := make([]byte, max(size, 64)) // as tiny objects share an allocation
	if registered {
		mem := owner.Register(buf, readWrite)
		defer func() { require.NoError(t, mem.Close()) }()
	}
	require.NoError(t, use(t.Context(), buf[:size]))
	return weak.Make(&buf[0])
}
