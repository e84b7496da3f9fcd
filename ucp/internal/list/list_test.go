package list_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/list"
)

func TestAnyMemberCanLeave(t *testing.T) {
	for leaver, rest := range [][]int{{1, 2}, {0, 2}, {0, 1}} {
		var l list.List[int]
		links := make([]list.Link[int], 3)
		for i := range links {
			l.Push(&links[i], i)
		}
		links[leaver].Leave()
		links[leaver].Leave()
		require.False(t, links[leaver].Listed())
		require.Equal(t, rest, l.Snapshot())

		l.Push(&links[leaver], 7)
		require.Equal(t, append(rest, 7), l.Snapshot())
		next, ok := links[rest[1]].Next()
		require.True(t, ok)
		require.Equal(t, 7, next)
		for range links {
			l.Pop()
		}
		require.True(t, l.Empty())
		require.Zero(t, l.Front())
	}
}
