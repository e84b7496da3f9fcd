package listener

import (
	"crypto/sha256"
	"fmt"
	"net"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucp/internal/wireup"
)

// TCP does not say who is at the other end, and a Unix socket does. So a client on the listener's
// host listens on an abstract one while it dials. Its name is a hash of the nonce and of both
// ends of the TCP connection: no other client can claim it, not even by relaying a greeting.

// Process is ucp.Process.
type Process struct{ PID, UID, GID int }

// processSocket returns nil if the client is on another host, or has no need of one.
func processSocket(nonce wire.Nonce, client, server net.Addr) *net.UnixAddr {
	from, _ := client.(*net.TCPAddr)
	to, _ := server.(*net.TCPAddr)
	if from == nil || to == nil || !to.IP.IsLoopback() && !to.IP.Equal(from.IP) {
		return nil
	}
	name := sha256.Sum256(fmt.Append(nonce[:], from, to))
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@ucxgo-client-%x", name[:16])}
}

// offerProcess is the client's part. If it fails, the listener sees no process.
func offerProcess(s *wireup.Socket, nonce wire.Nonce) (withdraw func()) {
	if at := processSocket(nonce, s.Conn.LocalAddr(), s.Conn.RemoteAddr()); at != nil {
		if socket, err := net.ListenUnix("unix", at); err == nil {
			return func() { _ = socket.Close() }
		}
	}
	return func() {}
}

// findProcess returns nil unless the kernel has named the client.
func findProcess(s *wireup.Socket, nonce wire.Nonce) *Process {
	at := processSocket(nonce, s.Conn.RemoteAddr(), s.Conn.LocalAddr())
	if at == nil {
		return processOf(s.Conn)
	}
	conn, err := net.DialUnix("unix", nil, at)
	if err != nil {
		return nil
	}
	defer func() { _ = conn.Close() }()
	return processOf(conn)
}

func processOf(conn net.Conn) *Process {
	if cred := wireup.PeerCred(conn); cred != nil {
		return &Process{PID: int(cred.Pid), UID: int(cred.Uid), GID: int(cred.Gid)}
	}
	return nil
}
