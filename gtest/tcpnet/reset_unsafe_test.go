//go:build netns

package tcpnet_test

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// resetConnections aborts this process's tcp connections, by connecting them to no address.
func resetConnections() error {
	err := errors.New("there is no connection to reset")
	for fd := range maxDescriptors {
		peer, _ := unix.Getpeername(fd)
		if _, connected := peer.(*unix.SockaddrInet4); !connected {
			continue
		}
		none := unix.RawSockaddr{Family: unix.AF_UNSPEC}
		if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&none)), unsafe.Sizeof(none)); errno == 0 {
			err = nil
		}
	}
	return err
}
