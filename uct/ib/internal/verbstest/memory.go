package verbstest

import (
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func checkWriteRead(t *testing.T, a, b *end) {
	from, back, remote := a.filled(largest), a.memory(largest+1, verbs.LocalWrite), b.memory(largest+4, verbsRights)
	qa, qb := a.connect(b, nil, nil)
	for _, size := range sizes {
		clear(remote.data)
		clear(back.data)
		write, read := from.split(from.request(verbs.OpWrite, size, remote)), back.split(back.request(verbs.OpRead, size, remote))
		write.Flags, read.ID = 0, 1
		write.RemoteAddress += 3
		read.RemoteAddress += 3
		qa.post(write, read)
		qa.expect(1, verbs.Success)
		want := slices.Concat([]byte{0, 0, 0}, from.data[:size], []byte{0})
		require.Equal(t, want, remote.data[:size+4])
		require.Equal(t, want[3:], back.data[:size+1])
	}
	qb.expectNothing()
}

func checkAtomics(t *testing.T, a, b *end) {
	result, remote := a.filled(8), b.memory(16, verbsRights)
	q, _ := a.connect(b, nil, nil)
	var old uint64
	for _, c := range []struct {
		op                     verbs.Opcode
		operand, compare, want uint64
	}{
		{verbs.OpFetchAdd, 1<<40 + 5, 0, 1<<40 + 5},
		{verbs.OpCompareSwap, 9, 5, 1<<40 + 5},
		{verbs.OpCompareSwap, 9, 1<<40 + 5, 9},
		{verbs.OpFetchAdd, 1<<64 - 2, 0, 7},
	} {
		r := result.request(c.op, 8, remote)
		r.Operand, r.Compare = c.operand, c.compare
		q.run(r, verbs.Success)
		require.Equal(t, old, binary.NativeEndian.Uint64(result.data))
		old = binary.NativeEndian.Uint64(remote.data)
		require.Equal(t, c.want, old)
	}
	misaligned := result.request(verbs.OpFetchAdd, 8, remote)
	misaligned.RemoteAddress += 4
	if _, err := q.PostSend([]verbs.SendRequest{misaligned}); err == nil {
		q.expect(0, verbs.RemoteInvalidRequest)
	}
}

func checkRemoteAccess(t *testing.T, a, b *end) {
	const size = 64
	local := a.filled(size)
	for op, right := range map[verbs.Opcode]verbs.Access{
		verbs.OpWrite: verbs.RemoteWrite, verbs.OpRead: verbs.RemoteRead, verbs.OpFetchAdd: verbs.RemoteAtomic,
	} {
		for _, flaw := range []string{"key", "before", "after", "right", "closed", "QP's right"} {
			t.Logf("opcode %d: %s", op, flaw)
			rights, qpRights, want := verbsRights, verbsRights, []verbs.Status{verbs.RemoteAccessError}
			switch flaw {
			case "right":
				rights &^= right
			case "QP's right":
				qpRights, want = qpRights&^right, append(want, verbs.RemoteInvalidRequest)
			}
			remote, spare := b.memory(size, rights), b.filled(8)
			qa, qb := a.connect(b, nil, func(attr *verbs.QPAttr) { attr.Access = qpRights })
			r := local.request(op, 8, remote)
			r.Operand = 1
			switch flaw {
			case "key":
				r.RemoteKey ^= 1
			case "before":
				r.RemoteAddress -= 8
			case "after":
				r.RemoteAddress += size
			case "closed":
				require.NoError(t, remote.Close())
			}
			postReceive(t, qb, 1, spare.segment(0, 8))
			qa.run(r, want...)
			require.Equal(t, make([]byte, size), remote.data)
			qa.run(r, verbs.Flushed)
			qb.expect(1, verbs.Flushed, verbs.RemoteAccessError, verbs.RemoteInvalidRequest)
		}
	}
}

func checkLocalAccess(t *testing.T, a, b *end) {
	readOnly, remote := a.memory(64, 0), b.filled(64)
	write := readOnly.request(verbs.OpWrite, 64, remote)
	wrongKey, outside := write, write
	wrongKey.Local[0].Key ^= 1
	outside.Local[0].Address++
	for _, r := range []verbs.SendRequest{wrongKey, outside, readOnly.request(verbs.OpRead, 64, remote)} {
		q, _ := a.connect(b, nil, nil)
		q.run(r, verbs.LocalProtectionError, verbs.LocalOperationError) // rxe gives the second
		require.Equal(t, make([]byte, 64), readOnly.data)
		require.NotContains(t, remote.data, byte(0))
	}
}

// checkPinning registers two pages, of which the second is the odd one.
func checkPinning(t *testing.T, a, _ *end) {
	page := os.Getpagesize()
	file, err := os.CreateTemp(t.TempDir(), "pages")
	a.own(file, err)
	require.NoError(t, file.Truncate(int64(page)))
	for _, c := range []struct {
		fd, flags, protection int
		access                verbs.Access
		want                  error
	}{
		{-1, unix.MAP_ANON, unix.PROT_READ, verbs.RemoteRead, nil},
		{-1, unix.MAP_ANON, unix.PROT_READ, verbs.LocalWrite, unix.EFAULT},
		{-1, unix.MAP_ANON, unix.PROT_READ, verbsRights, unix.EFAULT},
		{-1, unix.MAP_ANON, unix.PROT_NONE, verbs.LocalWrite, unix.EFAULT},
		{int(file.Fd()), 0, unix.PROT_READ, verbs.RemoteRead, unix.EFAULT}, // past the file's end
	} {
		pages, err := unix.Mmap(c.fd, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|c.flags)
		require.NoError(t, err)
		require.NoError(t, unix.Mprotect(pages[page:], c.protection))
		mr, err := a.device.Register(pages, 0, c.access)
		require.ErrorIs(t, err, c.want, "%+v", c)
		if err == nil {
			require.NoError(t, mr.Close())
		}
		require.NoError(t, unix.Munmap(pages))
	}
}
