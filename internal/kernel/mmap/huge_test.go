package mmap

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

// filled returns how much memory the file takes.
func filled(t *testing.T, s *Shared) int {
	var st unix.Stat_t
	require.NoError(t, unix.Fstat(int(s.File.Fd()), &st))
	return int(st.Blocks) * 512
}

// kernelCollapses reports whether this kernel makes a huge page of shared memory on request.
func kernelCollapses(t *testing.T) bool {
	huge := hugePage()
	s := alloc(t, huge, true)
	defer func() { require.NoError(t, s.Close()) }()
	room, err := blank(nil, 2*huge)
	require.NoError(t, err)
	defer func() { require.NoError(t, Unmap(room)) }()
	page, err := mapAt(room[-word.Address(room)%uintptr(huge):], huge, protection(true), unix.MAP_SHARED, int(s.File.Fd()), 0)
	require.NoError(t, err)
	page[0] = 1
	return unix.Madvise(page, unix.MADV_COLLAPSE) == nil
}

func TestHugePages(t *testing.T) {
	huge := hugePage()
	size := huge + 5000
	for _, peerWrite := range []bool{false, true} {
		s, err := allocWith((*Shared).mapHuge, size, peerWrite)
		require.NoError(t, err)
		require.Len(t, s.Data, size)
		require.Equal(t, size, cap(s.Data))
		require.Zero(t, word.Address(s.Data)%uintptr(huge))
		if kernelCollapses(t) {
			require.Equal(t, 2*huge, filled(t, s), "one byte of each was touched")
		} else {
			t.Log("this kernel gives no huge pages of shared memory")
		}
		require.Zero(t, slices.Max(s.Data))

		_, err = s.File.WriteAt([]byte{1}, 0)
		require.Equal(t, peerWrite, err == nil, "write: %v", err)
		view, err := Map(s.File, size, false)
		require.NoError(t, err)
		s.Data[size-1] = 7
		require.EqualValues(t, 7, view[size-1])
		require.NoError(t, Unmap(view))
		require.NoError(t, s.Close())
	}
}

func TestSmallMemoryToPinIsNotFilled(t *testing.T) {
	s, err := AllocToPin(minHugePages*hugePage()-1, true)
	require.NoError(t, err)
	require.Zero(t, filled(t, s))
	require.NoError(t, s.Close())
}
