package link

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
)

const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// socket is a Unix packet socket. That of a link is detached from Go's netpoller, which would
// wake a thread each time that the peer takes a bell, to say that there is room.
type socket struct {
	fd   int      // for calls that never wait
	file *os.File // nil if detached
	conn syscall.RawConn

	// passed is set for an end of a socket pair, and pid is then that of the peer.
	passed bool
	pid    int
}

func newDetachedSocket() (*socket, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|socketFlags, 0)
	if err != nil {
		return nil, mmap.Limit("open a Unix socket", err)
	}
	return &socket{fd: fd}, nil
}

func newSocket() (*socket, error) {
	s, err := newDetachedSocket()
	if err != nil {
		return nil, err
	}
	return socketOf(s.fd), nil
}

func (s *socket) detach() error {
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return mmap.Limit("take a connection", err)
	}
	_ = s.file.Close() // it holds no data
	s.fd, s.file, s.conn = fd, nil, nil
	return nil
}

func (s *socket) close() error {
	if s.file == nil {
		return unix.Close(s.fd)
	}
	return s.file.Close()
}

func socketOf(fd int) *socket {
	file := os.NewFile(uintptr(fd), "unix socket")
	conn, _ := file.SyscallConn() // fails for a nil file only
	return &socket{fd: fd, file: file, conn: conn}
}

// await repeats a call that reads until it neither is interrupted nor would block.
func (s *socket) await(call func() error) (err error) {
	waitErr := s.conn.Read(func(uintptr) bool {
		for err = call(); errors.Is(err, unix.EINTR); {
			err = call()
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}

func (s *socket) accept() (*socket, error) {
	var fd int
	err := s.await(func() (err error) {
		fd, _, err = unix.Accept4(s.fd, socketFlags)
		return err
	})
	if err != nil {
		return nil, err
	}
	return socketOf(fd), nil
}

// send never waits, whatever the peer does.
func (s *socket) send(p []byte, files ...*os.File) error {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	return s.sendRights(p, rights)
}

func (s *socket) sendRights(p, rights []byte) error {
	return unix.Sendmsg(s.fd, p, rights, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
}

// inbox holds the last packet received. Its owner closes the files.
type inbox struct {
	packet    []byte // one that is too long is cut to a length that no kind has
	files     []*os.File
	lostFiles bool // there were too many for us, or for the process

	buffer [maxPacket]byte
	rights [unix.SizeofCmsghdr + 4*maxFiles]byte
}

// receive waits for a packet.
func (s *socket) receive(in *inbox) error { return s.await(func() error { return in.read(s.fd) }) }

// read takes a packet if there is one.
func (in *inbox) read(fd int) error {
	n, rightsLen, flags, errno := recvmsg(fd, in.buffer[:], in.rights[:])
	if errno != 0 {
		return errno
	}
	in.packet, in.files, in.lostFiles = in.buffer[:n], nil, flags&unix.MSG_CTRUNC != 0
	messages, _ := unix.ParseSocketControlMessage(in.rights[:rightsLen]) // the kernel wrote them
	for _, m := range messages {
		if m.Header.Type == unix.SCM_PIDFD && len(m.Data) >= 4 { // whoever passed us the socket has asked for it
			_ = unix.Close(int(int32(binary.NativeEndian.Uint32(m.Data))))
		}
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			in.files = append(in.files, os.NewFile(uintptr(fd), "peer's file"))
		}
	}
	if n == 0 {
		closeFiles(in.files)
		return io.EOF
	}
	return nil
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// hungUp reports whether the peer has closed its end or died.
func (s *socket) hungUp() bool {
	fds := [1]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLRDHUP}}
	for {
		if _, err := unix.Poll(fds[:], 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&(unix.POLLRDHUP|unix.POLLHUP) != 0
		}
	}
}

// interrupt ends present and future waits on the socket.
func (s *socket) interrupt() { _ = s.file.SetDeadline(time.Unix(1, 0)) }
