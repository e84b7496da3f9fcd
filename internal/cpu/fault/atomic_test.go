package fault_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/cpu/fault"
	"github.com/ucxgo/ucxgo/uct"
)

func TestApply(t *testing.T) {
	readOnly, good := truncated(t, size), truncated(t, size)
	require.NoError(t, unix.Mprotect(readOnly, unix.PROT_READ))
	for _, width := range []int{4, 8} {
		for op := range uct.AtomicCompareSwap + 1 {
			for _, bad := range [][]byte{readOnly, truncated(t, 0)} {
				_, err := fault.Apply(bad[:width], op, 1, 0)
				require.Same(t, fault.Err, err, "operation %d on %d bytes", op, width)
			}
		}
		clear(good[:width])
		for want := range uint64(2) {
			old, err := fault.Apply(good[:width], uct.AtomicAdd, 1, 0)
			require.NoError(t, err)
			require.Equal(t, want, old)
		}
	}
}

func TestProbe(t *testing.T) {
	page := os.Getpagesize()
	b := truncated(t, 6*page)
	want := bytes.Repeat([]byte{0xa5}, 6*page)
	copy(b, want)
	require.NoError(t, unix.Mprotect(b[2*page:3*page], unix.PROT_READ))
	require.NoError(t, unix.Mprotect(b[4*page:5*page], unix.PROT_NONE))
	for _, c := range []struct {
		from, to    int
		read, write error
	}{
		{4 * page, 4 * page, nil, nil},
		{1, 2 * page, nil, nil},
		{3 * page, 4 * page, nil, nil},
		{6*page - 1, 6 * page, nil, nil},
		{3, 2*page + 1, nil, fault.Err},
		{3*page - 1, 4 * page, nil, fault.Err},
		{4*page - 1, 4*page + 1, fault.Err, fault.Err},
		{5 * page, 6*page + 1, fault.Err, fault.Err},
	} {
		require.Equal(t, c.read, fault.Probe(b[c.from:c.to], false), "reading %d to %d", c.from, c.to)
		require.Equal(t, c.write, fault.Probe(b[c.from:c.to], true), "writing %d to %d", c.from, c.to)
	}
	require.Equal(t, want[:4*page], b[:4*page])
}
