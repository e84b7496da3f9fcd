package native

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// watcher waits for a descriptor in Go's netpoller, which takes no thread.
type watcher struct {
	file *os.File
	done chan struct{}
}

// watch makes fd nonblocking, and calls next whenever it is readable, until that
// gives EAGAIN. Any other error, as from a device that was unplugged, ends the
// watch. fd stays the caller's.
func watch(fd int, next func() error) (*watcher, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	w := &watcher{file: os.NewFile(uintptr(own), "RDMA events"), done: make(chan struct{})}
	conn, err := w.file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	go func() {
		defer close(w.done)
		// One event to a Read, so that no stream of them can hold up stop.
		var err error
		read := func(uintptr) bool {
			err = next()
			return !errors.Is(err, syscall.EAGAIN)
		}
		for err == nil || errors.Is(err, syscall.EINTR) {
			if conn.Read(read) != nil {
				return
			}
		}
	}()
	return w, nil
}

// stop returns once next is no longer called.
func (w *watcher) stop() {
	_ = w.file.Close() // only a duplicate
	<-w.done
}
