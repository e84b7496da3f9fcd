package mmap

import (
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/ucs"
)

func alloc(t *testing.T, size int, peerWrite bool) *Shared {
	t.Helper()
	s, err := Alloc(size, peerWrite)
	require.NoError(t, err)
	return s
}

func TestSeals(t *testing.T) {
	for _, peerWrite := range []bool{false, true} {
		s := alloc(t, 5000, peerWrite)
		require.Len(t, s.Data, 5000)
		require.Equal(t, 5000, cap(s.Data))
		require.ErrorIs(t, s.File.Truncate(1), unix.EPERM)
		require.ErrorIs(t, s.File.Truncate(1<<20), unix.EPERM)
		_, err := unix.FcntlInt(s.File.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_FUTURE_WRITE)
		require.ErrorIs(t, err, unix.EPERM)
		flags, err := unix.FcntlInt(s.File.Fd(), unix.F_GETFD, 0)
		require.NoError(t, err)
		require.Equal(t, unix.FD_CLOEXEC, flags)

		_, err = s.File.WriteAt([]byte{1}, 0)
		require.Equal(t, peerWrite, err == nil, "write: %v", err)
		view, err := Map(s.File, 5000, false)
		require.NoError(t, err)
		s.Data[4999] = 7
		require.EqualValues(t, 7, view[4999])
		err = unix.Mprotect(view, unix.PROT_READ|unix.PROT_WRITE)
		require.Equal(t, peerWrite, err == nil, "mprotect: %v", err)
		writable, err := Map(s.File, 5000, true)
		require.Equal(t, peerWrite, err == nil, "map: %v", err)

		require.NoError(t, Unmap(writable))
		require.NoError(t, Unmap(view))
		require.NoError(t, s.Close())
	}
}

func TestReadOnlyWithoutTheSeal(t *testing.T) {
	s := alloc(t, 5000, true)
	require.NoError(t, s.reopenReadOnly())
	view, err := Map(s.File, 5000, false)
	require.NoError(t, err)
	s.Data[4999] = 7
	require.EqualValues(t, 7, view[4999])

	require.ErrorIs(t, unix.Mprotect(view, unix.PROT_READ|unix.PROT_WRITE), unix.EACCES)
	require.ErrorIs(t, Discard(view), unix.EACCES)
	_, err = Map(s.File, 5000, true)
	require.ErrorIs(t, err, unix.EACCES)
	_, err = s.File.WriteAt([]byte{1}, 0)
	require.ErrorIs(t, err, unix.EBADF)
	info, err := s.File.Stat()
	require.NoError(t, err)
	require.Zero(t, info.Mode().Perm(), "so nobody can open it anew")

	require.NoError(t, Unmap(view))
	require.NoError(t, s.Close())
}

func TestBadSizes(t *testing.T) {
	for size, want := range map[int]error{0: ucs.ErrInvalid, -1: ucs.ErrInvalid, 1 << 50: ucs.ErrLimit, math.MaxInt: ucs.ErrLimit} {
		_, err := Alloc(size, true)
		require.ErrorIs(t, err, want, "size %d", size)
	}
}

func TestOutOfDescriptors(t *testing.T) {
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &old))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 0, Max: old.Max}))
	_, err := Alloc(1, true)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &old))
	require.ErrorIs(t, err, ucs.ErrLimit)
	require.ErrorContains(t, err, "ulimit -n")
}

func TestOutOfAddressSpace(t *testing.T) {
	_, err := blank(nil, 1<<62)
	require.ErrorIs(t, err, ucs.ErrLimit)
	require.ErrorContains(t, err, "ulimit -v")
}

func TestCheckRefusesWhatCouldFault(t *testing.T) {
	s := alloc(t, 100, true)
	require.NoError(t, Check(s.File, 100))
	require.ErrorIs(t, Check(s.File, 101), ucs.ErrInvalid)
	require.NoError(t, s.Close())

	fd, err := unix.MemfdCreate("unsealed", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	require.NoError(t, err)
	plain, err := os.Create(t.TempDir() + "/plain")
	require.NoError(t, err)
	for _, f := range []*os.File{os.NewFile(uintptr(fd), "unsealed"), plain} {
		require.NoError(t, f.Truncate(100))
		_, err := Map(f, 100, false)
		require.ErrorIs(t, err, ucs.ErrInvalid, f.Name())
		require.NoError(t, f.Close())
	}
}

func TestAlignedPages(t *testing.T) {
	for range 3 { // each finds the places of the earlier ones taken
		page, err := AlignedPage(1 << 31)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, Unmap(page)) })
		require.Zero(t, word.Address(page)%(1<<31))
		require.Zero(t, page[0])
		page[0] = 1
	}
}
