package mmap

import (
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucs"
)

func isMapped(b []byte) bool { return unix.Msync(b, unix.MS_ASYNC) == nil }

func TestRetire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Quarantine
		s := alloc(t, 5000, true)
		peer, err := Map(s.File, 5000, true)
		require.NoError(t, err)
		s.Data[4999] = 1

		require.NoError(t, q.Retire(s))
		require.ErrorIs(t, s.File.Close(), os.ErrClosed)
		require.Zero(t, peer[4999], "the peer keeps the pages alive")
		peer[4999], s.Data[0] = 2, 3
		require.Zero(t, s.Data[4999])
		require.Zero(t, peer[0])
		require.NoError(t, Unmap(peer))

		time.Sleep(holdTime - time.Second)
		require.True(t, isMapped(s.Data))
		time.Sleep(2 * time.Second)
		synctest.Wait()
		require.False(t, isMapped(s.Data))
		require.Nil(t, q.timer)
	})
}

func TestRetireIsBounded(t *testing.T) {
	var q Quarantine
	first := alloc(t, 1, false)
	require.NoError(t, q.Retire(first))
	for range maxRanges {
		require.True(t, isMapped(first.Data))
		require.NoError(t, q.Retire(alloc(t, 1, false)))
	}
	require.False(t, isMapped(first.Data))
	require.Len(t, q.own, maxRanges)
}

func TestWindow(t *testing.T) {
	var q Quarantine
	region, table := alloc(t, 5000, true), alloc(t, 1<<16, false)
	guard := Guard{Table: table.File, Index: 1000, Live: 9}
	word.At64(table.Data[8000:]).Store(9)
	open := func() *Window {
		w, err := MapWindow(region.File, 5000, true, guard)
		require.NoError(t, err)
		return w
	}

	kept := open()
	require.True(t, kept.Mapping.Valid())
	kept.Mapping.Data[4999] = 1
	require.NoError(t, q.RetireWindow(kept))
	require.NoError(t, q.RetireWindow(kept))
	require.False(t, kept.Mapping.Valid())

	for range maxRanges + 100 {
		require.NoError(t, q.RetireWindow(open()))
	}
	require.Eventually(t, func() bool { // the collection runs in the background
		q.mu.Lock()
		defer q.mu.Unlock()
		return len(q.windows) < maxRanges
	}, 10*time.Second, time.Millisecond)
	kept.Mapping.Data[4999] = 2 // reachable, so it cannot fault
	require.EqualValues(t, 1, region.Data[4999])
	runtime.KeepAlive(kept)

	for _, bad := range []Guard{{table.File, 1 << 13, 9}, {table.File, 0, 0}} {
		_, err := MapWindow(region.File, 5000, true, bad)
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	_, err := MapWindow(region.File, 1<<63, true, guard)
	require.ErrorIs(t, err, ucs.ErrInvalid)
}
