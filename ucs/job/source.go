package job

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

// maxFile is more than the node list of a million ranks.
const maxFile = 64 << 20

// source is one call of [Read]: where it looks, and the junk that it has met.
type source struct {
	Options
	env    map[string]string
	kernel sysfs.FS
	errs   []error
}

func newSource(o Options) *source {
	if o.Environ == nil {
		o.Environ = os.Environ()
	}
	s := &source{Options: o, env: map[string]string{}, kernel: sysfs.New(o.FS)}
	for _, entry := range o.Environ {
		name, value, _ := strings.Cut(entry, "=")
		s.env[name] = value
	}
	return s
}

// first returns the first of the variables that is not empty.
func (s *source) first(names ...string) (name, value string) {
	for _, name := range names {
		if value := s.env[name]; value != "" {
			return name, value
		}
	}
	return "", ""
}

func (s *source) badVariable(name string, why error) {
	s.errs = append(s.errs, fmt.Errorf("%w: %s=%.40q: %w", ucs.ErrInvalid, name, s.env[name], why))
}

// bad reports a file, or a variable whose value stays out of logs.
func (s *source) bad(name string, why error) {
	if inner, ok := errors.AsType[*fs.PathError](why); ok {
		why = inner.Err
	}
	s.errs = append(s.errs, fmt.Errorf("%w: %s: %w", ucs.ErrInvalid, name, why))
}

// fact is a number and the variable that gave it.
type fact struct {
	name  string
	value *int
}

// number reads the first of the variables that is set.
func (s *source) number(least int, names ...string) fact {
	name, text := s.first(names...)
	if name == "" {
		return fact{}
	}
	n, err := parseNumber(text, least, math.MaxInt32)
	if err != nil {
		s.badVariable(name, err)
		return fact{}
	}
	return fact{name, &n}
}

// file reads a regular file that passes check. An absent one is no junk.
func (s *source) file(name string, flags int, check func(fs.FileInfo) error) (data []byte, ok bool) {
	data, err := s.load(name, flags, check)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		s.bad(name, err)
	}
	return data, err == nil
}

func (s *source) load(name string, flags int, check func(fs.FileInfo) error) (data []byte, err error) {
	var f fs.File
	if s.FS != nil {
		f, err = s.FS.Open(path.Join(".", path.Join("/", name)))
	} else {
		// Anyone can leave a FIFO in /tmp, and opening that would block.
		f, err = os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular() || info.Size() > maxFile:
		err = fmt.Errorf("expected a regular file of at most %d MiB", maxFile>>20)
	case check != nil:
		err = check(info)
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(f, maxFile))
}
