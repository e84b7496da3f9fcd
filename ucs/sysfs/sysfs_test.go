package sysfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

// faulty fails as sysfs does: an empty GID slot opens, and then cannot be read.
type faulty struct{ fs.FS }

type emptySlot struct{ fs.File }

func (emptySlot) Read([]byte) (int, error) { return 0, syscall.EINVAL }

func (f faulty) Open(name string) (fs.File, error) {
	if name == "port/secret" {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EACCES}
	}
	file, err := f.FS.Open(name)
	if name == "port/slot" {
		file = emptySlot{file}
	}
	return file, err
}

func newTree(t *testing.T) FS {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "device"), 0o700))
	require.NoError(t, os.Symlink("device", filepath.Join(root, "port")))
	for name, text := range map[string]string{"state": "4: ACTIVE\n", "lid": "0x1f\n", "numa": "-1\n", "type": "RoCE v2\n", "slot": ""} {
		require.NoError(t, os.WriteFile(filepath.Join(root, "device", name), []byte(text), 0o600))
	}
	return New(faulty{os.DirFS(root)})
}

func TestReads(t *testing.T) {
	tree := newTree(t)
	text, err := tree.String("/port/type")
	require.NoError(t, err)
	assert.Equal(t, "RoCE v2", text)
	for name, want := range map[string]int{"state": 4, "lid": 31, "numa": -1} {
		n, err := tree.Int("/port/" + name)
		require.NoError(t, err)
		assert.Equal(t, want, n)
	}
	names, err := tree.List("/port/")
	require.NoError(t, err)
	assert.Equal(t, []string{"lid", "numa", "slot", "state", "type"}, names)
	require.NoError(t, tree.Dir("/"))
}

func TestFailuresAreToldApart(t *testing.T) {
	tree := newTree(t)
	for name, want := range map[string]error{
		"/port/gid_attrs/0": ErrNoDir,
		"/port/type/0":      ErrNoDir,
		"/port/absent":      ErrNoFile,
		"/port/slot":        syscall.EINVAL,
		"/port/secret":      syscall.EACCES,
		"/port/type":        ucs.ErrInvalid,
	} {
		_, err := tree.Int(name)
		for _, kind := range []error{ErrNoDir, ErrNoFile, syscall.EINVAL, syscall.EACCES, ucs.ErrInvalid, syscall.ENOENT, fs.ErrNotExist} {
			assert.Equal(t, errors.Is(want, kind), errors.Is(err, kind), "%v against %v", err, kind)
		}
		var pathErr *fs.PathError
		require.ErrorAs(t, err, &pathErr)
		assert.Equal(t, name, pathErr.Path)
	}
	_, err := tree.List("/absent")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.EqualError(t, err, "stat /absent: no such directory")
	require.ErrorIs(t, tree.Dir("/port/type"), ErrNoDir)
	require.ErrorIs(t, tree.Dir("/port/secret"), syscall.EACCES)
}

func TestHost(t *testing.T) {
	status, err := Host().Fields("/proc/self/status")
	require.NoError(t, err)
	assert.Equal(t, strconv.Itoa(os.Getpid()), status["Pid"])

	_, err = Host().String("/proc/self/absent")
	require.ErrorIs(t, err, ErrNoFile)
	require.ErrorIs(t, err, syscall.ENOENT)
}
