package listener

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

// maxPath is what a sockaddr_un holds ahead of its last zero.
const maxPath = 107

// parseUnix returns nil for what is not the address of a Unix socket. "unix:" and a number or a
// service's name is a host and a port. A name that it returns is an address by itself too, so that
// [Listener.Addr] can be dialed.
func parseUnix(address string) (*net.UnixAddr, error) {
	name, marked := strings.CutPrefix(address, "unix:")
	standsAlone := slices.ContainsFunc([]string{"/", "@", "./", "../"}, func(start string) bool { return strings.HasPrefix(name, start) })
	if !standsAlone && (!marked || !strings.ContainsAny(name, "./")) {
		return nil, nil
	}
	if path, isURL := strings.CutPrefix(name, "//"); isURL && marked {
		if name = path; !strings.HasPrefix(path, "/") {
			return nil, errors.New("a Unix socket has no host; write unix:/path or unix:///path")
		}
	} else if !standsAlone {
		name = "./" + name
	}
	switch {
	case name == "@" || strings.ContainsRune(name, 0):
		return nil, errors.New("the name of a Unix socket is empty, or has a zero byte")
	case len(name) > maxPath:
		return nil, fmt.Errorf("the path of a Unix socket has at most %d bytes, and this one %d; use a shorter or a relative one", maxPath, len(name))
	}
	return &net.UnixAddr{Net: "unix", Name: name}, nil
}
