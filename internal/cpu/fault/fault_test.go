package fault_test

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
)

const size = 1 << 20

// truncated maps a file of which only the first keep bytes are left.
func truncated(t *testing.T, keep int) []byte {
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	require.NoError(t, f.Truncate(size))
	b, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(b)) })
	require.NoError(t, f.Truncate(int64(keep)))
	require.NoError(t, f.Close())
	return b
}

func TestCopy(t *testing.T) {
	good, bad := make([]byte, size), truncated(t, 0)
	for _, n := range []int{1, 8, 100, 4096, size} {
		require.Same(t, fault.Err, fault.Copy(good[:n], bad[:n]), "reading %d", n)
		require.Same(t, fault.Err, fault.Copy(bad[:n], good[:n]), "writing %d", n)
	}
	require.NoError(t, fault.Copy(good[:3], []byte("abc")))
	require.Equal(t, "abc", string(good[:3]))
	require.False(t, debug.SetPanicOnFault(false), "the goroutine's setting is put back")
}

func TestTouchFindsAnyPage(t *testing.T) {
	page := os.Getpagesize()
	b := truncated(t, size)
	require.NoError(t, unix.Mprotect(b[2*page:3*page], unix.PROT_NONE))
	for _, c := range []struct {
		from, to int
		want     error
	}{
		{0, 0, nil},
		{0, 2 * page, nil},
		{3 * page, size, nil},
		{0, size, fault.Err},
		{2*page - 1, 2*page + 1, fault.Err},
		{3*page - 1, 3*page + 1, fault.Err},
		{2 * page, 2*page + 1, fault.Err},
	} {
		require.Equal(t, c.want, fault.Catch(func() { fault.Touch(b[c.from:c.to]) }), "%d to %d", c.from, c.to)
	}
}

func TestOtherPanicsPass(t *testing.T) {
	require.PanicsWithValue(t, "bug", func() { _ = fault.Catch(func() { panic("bug") }) })
	var nowhere []*int
	require.Panics(t, func() { _ = fault.Catch(func() { *append(nowhere, nil)[0] = 1 }) })
}

func BenchmarkCopy8(b *testing.B) {
	dst, src := make([]byte, 8), make([]byte, 8)
	for b.Loop() {
		if fault.Copy(dst, src) != nil {
			b.Fatal("fault")
		}
	}
}
