package ucp_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

func TestOnlyTheFirstBacklogAllocates(t *testing.T) {
	const backlog = 30_000
	b := newNode(t, false)
	ctx, ep := t.Context(), newNode(t, false).Connect(b)
	buf := make([]byte, 8)
	round := func() (allocations uint64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for tag := range uint64(backlog) {
			if err := ep.SendTag(ctx, tag, buf); err != nil {
				t.Fatal(err)
			}
		}
		for i := range uint64(backlog) { // the last one first, so that all the others are held
			if _, err := b.Worker.RecvTag(ctx, backlog-1-i, ucp.ExactMask, buf); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
	first, second := round(), round()
	t.Logf("%d allocations, and then %d", first, second)
	require.Greater(t, first, uint64(backlog))
	require.Less(t, second, uint64(backlog/10))
}
