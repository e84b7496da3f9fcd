package mmap

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func programsMemfd(t *testing.T, size int64, flags int) *os.File {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC|flags)
	if err != nil && flags&unix.MFD_HUGETLB != 0 {
		t.Skip("the kernel has no hugetlbfs: ", err)
	}
	require.NoError(t, err)
	f := os.NewFile(uintptr(fd), "memfd")
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	require.NoError(t, f.Truncate(size))
	return f
}

func liveGuard(t *testing.T) Guard { return Guard{Table: alloc(t, 8, false).File, Live: 1} }

func TestPeersShareNothingButTheFile(t *testing.T) {
	for access, mode := range map[uct.Access]int{uct.RemoteRead: unix.O_RDONLY, uct.RemoteWrite: unix.O_RDWR} {
		f := programsMemfd(t, 100, 0)
		_, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_APPEND)
		require.NoError(t, err)
		r, err := MapFile(f, 10, 20, access)
		require.NoError(t, err)
		r.Data[0] = 1 // the owner may write in either case

		theirs, err := inspect(int(r.ForPeers.Fd()))
		require.NoError(t, err)
		require.Equal(t, mode, theirs.flags&(unix.O_ACCMODE|unix.O_APPEND))
		require.Equal(t, access == uct.RemoteRead, theirs.stat.Mode&0o022 == 0)
		_, err = r.ForPeers.Seek(50, io.SeekStart)
		require.NoError(t, err)

		require.NoError(t, new(Quarantine).RetireFile(r))
		require.ErrorIs(t, r.ForPeers.Close(), os.ErrClosed)
		all, err := io.ReadAll(f)
		require.NoError(t, err)
		require.Len(t, all, 100)
		require.EqualValues(t, 1, all[10])
	}
}

func TestAFileWindowKnowsWhetherItMayFault(t *testing.T) {
	for f, mayFault := range map[*os.File]bool{programsMemfd(t, 100, 0): true, alloc(t, 100, true).File: false, alloc(t, 99, true).File: true} {
		w, err := MapFileWindow(f, 1, 99, true, liveGuard(t))
		require.NoError(t, err)
		require.Equal(t, mayFault, w.Mapping.MayFault)
		require.NoError(t, new(Quarantine).RetireWindow(w))
	}
}

func TestAFileWindowRefuses(t *testing.T) {
	f := programsMemfd(t, 100, 0)
	for _, c := range [][2]uint64{{0, 0}, {1 << 63, 1}, {1, 1<<64 - 1}, {maxFileEnd, 1}} {
		_, err := MapFileWindow(f, c[0], c[1], false, liveGuard(t))
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
	device, err := os.Open("/dev/zero")
	require.NoError(t, err)
	_, err = MapFileWindow(device, 0, 1, false, liveGuard(t))
	require.ErrorIs(t, err, ucs.ErrInvalid)
	require.NoError(t, device.Close())
}

// Most hosts have no huge pages to give. Then the owner is told so, and an importer's access faults.
func TestAFileOfHugePages(t *testing.T) {
	f := programsMemfd(t, 0, unix.MFD_HUGETLB)
	d, err := inspect(int(f.Fd()))
	require.NoError(t, err)
	offset := d.pageSize() + 4099
	require.NoError(t, f.Truncate(2*int64(d.pageSize())))
	w, err := MapFileWindow(f, uint64(offset), 10, true, liveGuard(t))
	require.NoError(t, err)
	require.True(t, w.Mapping.MayFault)

	var q Quarantine
	if r, err := MapFile(f, int64(offset), 10, uct.RemoteWrite); err != nil {
		require.ErrorIs(t, err, ucs.ErrLimit)
		require.ErrorContains(t, err, "vm.nr_hugepages")
		require.ErrorIs(t, fault.Copy(w.Mapping.Data[:1], []byte{1}), ucs.ErrAccess)
	} else {
		t.Log("the host has huge pages")
		w.Mapping.Data[9] = 1
		require.EqualValues(t, 1, r.Data[9])
		require.NoError(t, q.RetireFile(r))
	}
	require.NoError(t, q.RetireWindow(w))
	require.Zero(t, w.Mapping.Data[9])
}
