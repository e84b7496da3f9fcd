package sm_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/uct"
)

func TestCopyMovesBothWays(t *testing.T) {
	each(t, []string{"self", "cma"}, func(t *testing.T, name string) {
		n := newNode(t, name)
		near, _ := n.connect(n)
		target, copier := n.expose(), near.Endpoint.(bulk.Copier)
		transfer, want := n.mustImport(near, target.remote).transfer, bytes.Repeat([]byte{1, 2, 3}, 70_000)
		transfer.Local = want
		require.True(t, copier.Copy(&transfer, uct.RemoteWrite))
		transfer.Local = make([]byte, len(want))
		require.True(t, copier.Copy(&transfer, uct.RemoteRead))
		require.Equal(t, want, transfer.Local)

		transfer.Address += regionSize - 1
		require.False(t, copier.Copy(&transfer, uct.RemoteRead), "out of range")
	})
}

// The owner does not wait for a peer that has hung up, so that must wait for its own copy.
func TestNoCopyOutlastsItsRegion(t *testing.T) {
	for _, hangUp := range []bool{false, true} {
		for range 20 {
			owner, initiator := newNode(t, "cma"), newNode(t, "cma")
			near, _ := initiator.connect(owner)
			target, other := owner.expose(), owner.expose()
			transfer := initiator.mustImport(near, target.remote).transfer
			var copies atomic.Int64
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				payloads := [][]byte{bytes.Repeat([]byte{1}, regionSize), bytes.Repeat([]byte{2}, regionSize)}
				for copied := true; copied; {
					transfer.Local = payloads[copies.Add(1)%2]
					copied = near.Endpoint.(bulk.Copier).Copy(&transfer, uct.RemoteWrite)
				}
			}()
			initiator.until("some copies", func() bool { return copies.Load() > 2 })
			// These use the link meanwhile, and must not say that it is no longer busy.
			require.NoError(t, initiator.mustImport(near, other.remote).get(make([]byte, 8)))
			if hangUp {
				require.NoError(t, near.Close())
			}
			require.NoError(t, target.Close(patience))
			last := target.data[regionSize-1]
			<-ended
			require.Equal(t, regionSize, bytes.Count(target.data, []byte{last}))
		}
	}
}
