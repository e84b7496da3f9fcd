package ibmock

import (
	"fmt"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Errno is a [syscall.Errno] that is stored by its name, such as "EINVAL".
type Errno syscall.Errno

// MarshalText gives the name.
func (e Errno) MarshalText() ([]byte, error) {
	if name := unix.ErrnoName(syscall.Errno(e)); name != "" {
		return []byte(name), nil
	}
	return nil, fmt.Errorf("%d is not an errno", e)
}

// UnmarshalText takes any of Linux's names.
func (e *Errno) UnmarshalText(text []byte) error {
	found := map[string]syscall.Errno{
		"EWOULDBLOCK": unix.EAGAIN, "EDEADLOCK": unix.EDEADLK, "EOPNOTSUPP": unix.EOPNOTSUPP,
		"ENOTSUP": unix.ENOTSUP, "EUCLEAN": unix.EUCLEAN,
	}[string(text)]
	for n := syscall.Errno(1); n < 256 && found == 0 && len(text) > 0; n++ {
		if unix.ErrnoName(n) == string(text) {
			found = n
		}
	}
	if found == 0 {
		return fmt.Errorf("%q is not an errno", text)
	}
	*e = Errno(found)
	return nil
}

// Hex is a number that is stored as a string, such as "0x8005".
type Hex uint64

// MarshalText gives at least four digits.
func (h Hex) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "0x%04x", uint64(h)), nil }

// UnmarshalText insists on the 0x, since "8005" could be either base.
func (h *Hex) UnmarshalText(text []byte) error {
	if len(text) < 2 || text[0] != '0' || text[1]|0x20 != 'x' {
		return fmt.Errorf("%q does not start with 0x", text)
	}
	n, err := strconv.ParseUint(string(text[2:]), 16, 64)
	*h = Hex(n)
	return err
}
