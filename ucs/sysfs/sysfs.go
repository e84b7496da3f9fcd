// Package sysfs reads typed values from /sys and /proc, through a file system
// that tests and mocks can replace.
//
// Every error is an [*fs.PathError] with the absolute path, and keeps the
// errno for [errors.Is]. It matches [ErrNoDir] or [ErrNoFile] if something is
// absent, and neither if it is there but could not be read.
package sysfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/ucxgo/ucxgo/ucs"
)

// Both of these also match [fs.ErrNotExist].
var (
	// ErrNoDir means that the directory, or the one that should hold the file,
	// is absent: the kernel or the device lacks the feature.
	ErrNoDir = fmt.Errorf("no such directory%.0w", syscall.ENOENT)
	// ErrNoFile means that the directory exists and lacks the file.
	ErrNoFile = fmt.Errorf("no such file%.0w", syscall.ENOENT)
)

// An FS reads absolute paths. The zero value is the real file system.
type FS struct{ root fs.FS }

// Host returns the real file system.
func Host() FS { return FS{} }

// New returns an FS in which root stands for "/".
func New(root fs.FS) FS { return FS{root} }

// locate returns the file system, and name in the form that it takes.
func (f FS) locate(name string) (fs.FS, string) {
	root := f.root
	if root == nil {
		root = os.DirFS("/")
	}
	return root, path.Join(".", path.Join("/", name))
}

// String returns a file's content without the white space around it.
func (f FS) String(name string) (string, error) {
	root, relative := f.locate(name)
	file, err := root.Open(relative)
	if err != nil {
		if isAbsent(err) {
			if err = f.Dir(path.Dir(relative)); err == nil {
				err = ErrNoFile
			}
		}
		return "", pathError("open", name, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(file)
	if err != nil {
		return "", pathError("read", name, err)
	}
	return strings.TrimSpace(string(data)), nil
}

// Int returns a file's number, which is decimal or starts with 0x. A label
// after a colon, as in a port's "4: ACTIVE", is dropped. Other content gives
// [ucs.ErrInvalid].
func (f FS) Int(name string) (int, error) {
	text, err := f.String(name)
	if err != nil {
		return 0, err
	}
	digits, _, _ := strings.Cut(text, ": ")
	base := 10
	if strings.HasPrefix(digits, "0x") {
		base = 0
	}
	n, err := strconv.ParseInt(digits, base, 0)
	if err != nil {
		return 0, pathError("parse", name, fmt.Errorf("%w: %.40q is not a number", ucs.ErrInvalid, text))
	}
	return int(n), nil
}

// Fields returns the "name: value" lines of a file such as /proc/self/status.
// Of several lines with one name, as in /proc/cpuinfo, it keeps the first.
func (f FS) Fields(name string) (map[string]string, error) {
	text, err := f.String(name)
	if err != nil {
		return nil, err
	}
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, ok := strings.Cut(line, ":")
		key = strings.TrimSpace(key)
		if _, seen := fields[key]; ok && !seen {
			fields[key] = strings.TrimSpace(value)
		}
	}
	return fields, nil
}

// Dir returns nil if name is a directory or a link to one, [ErrNoDir] if it is
// not, and another error if that could not be found out.
func (f FS) Dir(name string) error {
	info, err := fs.Stat(f.locate(name))
	if isAbsent(err) || err == nil && !info.IsDir() {
		err = ErrNoDir
	}
	return pathError("stat", name, err)
}

// List returns the sorted names in a directory.
func (f FS) List(name string) ([]string, error) {
	if err := f.Dir(name); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(f.locate(name))
	if err != nil {
		return nil, pathError("list", name, err)
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// pathError puts the absolute path in place of the file system's own.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: path.Join("/", name), Err: err}
}
