package link

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
)

const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// socket is a Unix packet socket in Go's netpoller.
type socket struct {
	fd   int // for calls that never wait, by those who keep file open
	file *os.File
	conn syscall.RawConn
}

func newSocket() (*socket, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|socketFlags, 0)
	if err != nil {
		return nil, mmap.Limit("open a Unix socket", err)
	}
	return socketOf(fd), nil
}

func socketOf(fd int) *socket {
	file := os.NewFile(uintptr(fd), "unix socket")
	conn, _ := file.SyscallConn() // fails for a nil file only
	return &socket{fd, file, conn}
}

// retry repeats call until it neither is interrupted nor would block. wait is
// the Read or Write of a socket's conn.
func retry(wait func(func(uintptr) bool) error, call func() error) (err error) {
	waitErr := wait(func(uintptr) bool {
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
	err := retry(s.conn.Read, func() (err error) {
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
	return unix.Sendmsg(s.fd, p, rights, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
}

// inbox holds the last packet received. Its owner closes the files.
type inbox struct {
	packet    []byte // one that is too long is cut to a length that no kind has
	files     []*os.File
	lostFiles bool // there were too many for us, or for the process

	buffer [maxPacket]byte
	rights [unix.SizeofCmsghdr + 4*maxFiles]byte

	// try is made once, with its results here, so that a bell allocates nothing.
	try                 func(fd uintptr) (done bool)
	n, rightsLen, flags int
	errno               unix.Errno
}

func (in *inbox) read(fd uintptr) bool {
	for in.errno = unix.EINTR; in.errno == unix.EINTR; {
		in.n, in.rightsLen, in.flags, in.errno = recvmsg(int(fd), in.buffer[:], in.rights[:])
	}
	return in.errno != unix.EAGAIN
}

func (s *socket) receive(in *inbox) error {
	if in.try == nil {
		in.try = in.read
	}
	if err := s.conn.Read(in.try); err != nil {
		return err
	} else if in.errno != 0 {
		return in.errno
	}
	in.packet, in.files, in.lostFiles = in.buffer[:in.n], nil, in.flags&unix.MSG_CTRUNC != 0
	messages, _ := unix.ParseSocketControlMessage(in.rights[:in.rightsLen]) // the kernel wrote them
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			in.files = append(in.files, os.NewFile(uintptr(fd), "peer's file"))
		}
	}
	if in.n == 0 {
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
