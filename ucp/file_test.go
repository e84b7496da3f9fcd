package ucp_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/sm"
)

func fileBytes(size int) []byte {
	return bytes.Repeat([]byte("0123456789abcdefg"), size/17+1)[:size]
}

// openFile returns a new file that holds fileBytes(size).
func openFile(t *testing.T, size, flags int) *os.File {
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, fileBytes(size), 0o600))
	file, err := os.OpenFile(path, flags, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() }) // some tests have closed it
	return file
}

// openMemfd is openFile for a memfd.
func openMemfd(tb testing.TB, size, seals int) *os.File {
	tb.Helper()
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	require.NoError(tb, err)
	file := os.NewFile(uintptr(fd), "memfd")
	tb.Cleanup(func() { require.NoError(tb, file.Close()) })
	_, err = file.Write(fileBytes(size))
	require.NoError(tb, err)
	_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, seals)
	require.NoError(tb, err)
	return file
}

func registerFile(tb testing.TB, n *gtest.Node, file *os.File, offset int64, length int, access ucp.Access) *ucp.Memory {
	tb.Helper()
	memory, err := n.Context.RegisterFile(file, offset, length, access)
	require.NoError(tb, err)
	return memory
}

func TestARangeOfAFileOutlivesItsDescriptorAndItsMemory(t *testing.T) {
	const size, offset, length, word = 30_000, 4099, 20_001, 5
	onEachTransport(t, func(t *testing.T, a, b *gtest.Node) {
		file, ctx, want := openFile(t, size, os.O_RDWR|os.O_APPEND), soon(t), fileBytes(size)
		memory, inRange := registerFile(t, b, file, offset, length, readWrite), want[offset:][:length]
		require.NoError(t, file.Close())
		require.Equal(t, length, cap(memory.Bytes()))

		ep, got := a.Connect(b), make([]byte, length)
		remote := a.Import(ep, memory)
		require.NoError(t, remote.Get(ctx, 0, got))
		require.True(t, bytes.Equal(inRange, got))
		require.ErrorIs(t, remote.Get(ctx, 1, got), ucs.ErrAccess)
		require.NoError(t, remote.Put(ctx, length-3, []byte("end")))
		copy(inRange[length-3:], "end")
		_, err := remote.FetchAdd64(ctx, 0, 1)
		require.ErrorIs(t, err, ucs.ErrInvalid, "a word is aligned by its place in the file")
		_, err = remote.Atomic64(ctx, word, ucp.OpSwap, 0)
		require.NoError(t, errors.Join(err, ep.Flush(ctx)))
		clear(inRange[word:][:8])
		require.True(t, bytes.Equal(inRange, memory.Bytes()))

		part := a.Import(ep, b.Register(memory.Bytes()[100:200], readWrite))
		require.NoError(t, memory.Close())
		require.ErrorIs(t, remote.Put(ctx, 0, []byte("late")), ucs.ErrRevoked)
		require.ErrorIs(t, part.Put(ctx, 0, []byte("late")), ucs.ErrRevoked)
		require.True(t, bytes.Equal(make([]byte, length), memory.Bytes()))
		memory.Bytes()[0] = 1 // which is no longer the file's
		got, err = os.ReadFile(file.Name())
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	})
}

func TestATruncatedFileFailsEveryOperation(t *testing.T) {
	const size = 1 << 20
	onEachTransport(t, func(t *testing.T, a, b *gtest.Node) {
		file, ctx := openMemfd(t, size, 0), soon(t)
		memory := registerFile(t, b, file, 0, size, readWrite)
		ep, back, local := a.Connect(b), b.Connect(a), a.Alloc(size, readWrite).Bytes()
		remote := a.Import(ep, memory)
		exchange := func(from *ucp.Endpoint, src []byte, to *gtest.Node, dst []byte) (sent, received error) {
			receive, err := to.Worker.StartRecvTag(1, ucp.ExactMask, dst)
			require.NoError(t, err)
			waiting := ctx
			if sent = from.SendTag(ctx, 1, src); sent != nil {
				waiting = ended()
			}
			_, received = receive.Wait(waiting)
			return sent, received
		}
		for range 3 { // so that each side has imported the other's region for messages
			require.NoError(t, errors.Join(exchange(ep, local, b, memory.Bytes())))
			require.NoError(t, errors.Join(exchange(back, memory.Bytes(), a, local)))
		}

		require.NoError(t, file.Truncate(0))
		posted := func(err error) error { return errors.Join(err, ep.Flush(ctx)) }
		for _, n := range []int{8, 3000, 40 << 10, 200 << 10, size} {
			batch := ucp.Batch{Blocks: []ucp.Block{{Remote: remote, Data: local[:8]}, {Remote: remote, Data: local[:n]}}}
			for i, err := range []error{
				remote.Get(ctx, 0, local[:n]), remote.Put(ctx, 0, local[:n]), ep.GetBatch(ctx, batch), ep.PutBatch(ctx, batch),
				posted(remote.PostPut(ctx, 0, local[:min(n, ucp.MaxPost)])),
			} {
				require.ErrorIs(t, err, ucs.ErrAccess, "operation %d of %d bytes", i, n)
			}
			sent, received := exchange(back, memory.Bytes()[:n], a, local)
			require.ErrorIs(t, sent, ucs.ErrAccess, "a send of %d bytes", n)
			require.Error(t, received)
			_, received = exchange(ep, local[:n], b, memory.Bytes())
			require.ErrorIs(t, received, ucs.ErrAccess, "a receive of %d bytes", n)
		}
		_, err1 := remote.FetchAdd64(ctx, 8, 1)
		_, err2 := remote.Atomic32(ctx, 8, ucp.OpXor, 1)
		_, err3 := remote.CompareSwap64(ctx, 8, 0, 1)
		for i, err := range []error{err1, err2, err3, posted(remote.PostAtomic64(ctx, 8, ucp.OpAdd, 1))} {
			require.ErrorIs(t, err, ucs.ErrAccess, "atomic %d", i)
		}
		requireUsable(t, ep, b)
		requireUsable(t, back, a)
	}, "UCX_RNDV_THRESH=16k")
}

func TestRegisterFileRefuses(t *testing.T) {
	const size = 5000
	pipe, other, err := os.Pipe()
	require.NoError(t, err)
	folder, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, errors.Join(pipe.Close(), other.Close(), folder.Close())) }()
	good, closed, public := openFile(t, size, os.O_RDWR), openFile(t, size, os.O_RDWR), openFile(t, size, os.O_RDONLY)
	require.NoError(t, errors.Join(closed.Close(), public.Chmod(0o666)))

	node := newNode(t, false)
	for _, c := range []struct {
		file   *os.File
		offset int64
		length int
		access ucp.Access
		status error
		text   string
	}{
		{nil, 0, 1, ucp.RemoteRead, ucs.ErrInvalid, "nil or closed"},
		{closed, 0, 1, ucp.RemoteRead, ucs.ErrInvalid, "nil or closed"},
		{pipe, 0, 1, ucp.RemoteRead, ucs.ErrInvalid, "not a regular file"},
		{folder, 0, 1, ucp.RemoteRead, ucs.ErrInvalid, "not a regular file"},
		{good, 0, 0, ucp.RemoteRead, ucs.ErrInvalid, "0 bytes"},
		{good, 0, 1, 4, ucs.ErrInvalid, "rights"},
		{good, -1, 1, ucp.RemoteRead, ucs.ErrInvalid, "do not fit"},
		{good, 1, size, ucp.RemoteRead, ucs.ErrInvalid, "do not fit a file of 5000"},
		{good, math.MaxInt64, math.MaxInt, ucp.RemoteRead, ucs.ErrInvalid, "do not fit"},
		{openFile(t, size, os.O_RDONLY), 0, 1, ucp.RemoteWrite, ucs.ErrAccess, "open for writing"},
		{openFile(t, size, os.O_WRONLY), 0, 1, ucp.RemoteWrite, ucs.ErrAccess, "open for reading"},
		{openFile(t, size, unix.O_PATH), 0, 1, ucp.RemoteRead, ucs.ErrAccess, "open for reading"},
		{openMemfd(t, size, unix.F_SEAL_WRITE), 0, 1, ucp.RemoteWrite, ucs.ErrAccess, "sealed"},
		{public, 0, 1, ucp.RemoteRead, ucs.ErrAccess, "chmod o-w"},
	} {
		_, err := node.Context.RegisterFile(c.file, c.offset, c.length, c.access)
		require.ErrorIs(t, err, c.status, c.text)
		require.ErrorContains(t, err, c.text)
	}
	require.NoError(t, node.Context.Close())
	_, err = node.Context.RegisterFile(good, 0, 1, ucp.RemoteRead)
	require.ErrorIs(t, err, ucs.ErrClosed)
}

func TestEachKindOfFileIsMapped(t *testing.T) {
	const size, fixed = 5000, unix.F_SEAL_SHRINK | unix.F_SEAL_GROW
	a, b := newNode(t, false, "UCX_TLS=posix"), newNode(t, false, "UCX_TLS=posix")
	ep := a.Connect(b)
	for i, file := range []*os.File{
		openFile(t, size, os.O_RDONLY), openFile(t, size, os.O_RDWR),
		openMemfd(t, size, 0), openMemfd(t, size, fixed), openMemfd(t, size, fixed|unix.F_SEAL_WRITE|unix.F_SEAL_SEAL),
	} {
		_, err := file.Seek(7, io.SeekStart)
		require.NoError(t, err)
		remote, got := a.Import(ep, registerFile(t, b, file, size-10, 10, ucp.RemoteRead)), make([]byte, 10)
		require.NoError(t, remote.Get(t.Context(), 0, got), "file %d", i)
		require.Equal(t, fileBytes(size)[size-10:], got)
		require.ErrorIs(t, remote.Put(t.Context(), 0, got), ucs.ErrAccess)
		require.Equal(t, got, registerFile(t, b, file, size-10, 10, 0).Bytes())
		position, err := file.Seek(0, io.SeekCurrent)
		require.NoError(t, err)
		require.EqualValues(t, 7, position)
	}
}

func TestAFileThatCannotBePinnedIsStillMapped(t *testing.T) {
	const size = 12_345
	host := &pickyHost{gtest.NewFabric(t, ibmock.RoCEHost()).NewHost(), func(buf []byte, _ verbs.Access) error {
		if len(buf) == size {
			return unix.EFAULT
		}
		return nil
	}}
	logger, logs := observer.New(zap.WarnLevel)
	owner := gtest.NewNode(t, ucp.Options{Logger: zap.New(logger), Transports: []uct.Transport{sm.Shm(), ucp.RDMATransport(host)}})
	a, got := newNode(t, false, "UCX_TLS=posix"), make([]byte, size)
	remote := a.Import(a.Connect(owner), registerFile(t, owner, openFile(t, size, os.O_RDONLY), 0, size, ucp.RemoteRead))
	require.NoError(t, remote.Get(t.Context(), 0, got))
	require.True(t, bytes.Equal(fileBytes(size), got))
	require.NoError(t, owner.Context.Close())
	require.Equal(t, 1, logs.FilterMessageSnippet("does not pin a file").Len())
}

func TestAPartOfAMappedRegionSaysWhatWorks(t *testing.T) {
	a, b := newNode(t, false, "UCX_TLS=posix"), newNode(t, false, "UCX_TLS=posix")
	ep := a.Connect(b)
	for _, whole := range []*ucp.Memory{b.Alloc(8192, readWrite), registerFile(t, b, openMemfd(t, 8192, 0), 0, 8192, readWrite)} {
		err := a.Import(ep, b.Register(whole.Bytes()[4096:], readWrite)).Put(t.Context(), 0, []byte{1})
		require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
		require.ErrorContains(t, err, "even inside an Alloc or a file\n  fix: have the owner export the whole")
	}
}
