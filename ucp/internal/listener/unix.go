package listener

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// unixPause paces the waits for which the kernel has no event.
	unixPause = 10 * time.Millisecond
	// lockTries bounds the wait for a folder's lock, which anybody may hold for ever.
	lockTries = 50
)

// socketFile is a listener on a path, which it removes when it is closed.
type socketFile struct {
	*net.UnixListener
	path string // absolute, as the program may change its directory
	file fs.FileInfo
}

func listenUnix(at *net.UnixAddr) (net.Listener, error) {
	if strings.HasPrefix(at.Name, "@") {
		return net.Listen(at.Net, at.Name)
	}
	path := at.Name
	if !filepath.IsAbs(path) {
		here, err := unix.Getwd()
		if err != nil {
			return nil, fmt.Errorf("finding %s: %w", path, err)
		}
		path = here + "/" + path // cleaning it would go wrong at a symbolic link
	}
	folder, _ := filepath.Split(path)
	defer lockFolder(folder)()
	socket, err := net.ListenUnix(at.Net, at)
	if errors.Is(err, unix.EADDRINUSE) {
		if kept := removeStale(at); kept != nil {
			return nil, fmt.Errorf("%w: %w", err, kept)
		}
		socket, err = net.ListenUnix(at.Net, at)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.Lstat(at.Name)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	socket.SetUnlinkOnClose(false)
	return &socketFile{socket, path, file}, nil
}

// lockFolder keeps two servers that start at once from taking each other's socket for a stale one.
// Where the lock cannot be had, we go without.
func lockFolder(path string) (unlock func()) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	for range lockTries {
		if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(unixPause)
	}
	return func() {
		_ = unix.Flock(fd, unix.LOCK_UN) // a child between fork and exec would keep it
		_ = unix.Close(fd)
	}
}

// removeStale removes a socket on which nobody listens, or says why the file stays.
func removeStale(at *net.UnixAddr) error {
	file, err := os.Lstat(at.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case file.Mode().Type() != fs.ModeSocket:
		return errors.New("it is not a socket")
	}
	conn, err := net.DialUnix(at.Net, nil, at)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return os.Remove(at.Name)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil:
		_ = conn.Close() // nothing has been written
	case !errors.Is(err, unix.EAGAIN):
		return fmt.Errorf("a server may be listening there: %w", err)
	}
	return errors.New("a server is listening there")
}

// Close leaves a file that has taken the place of ours. While the socket is open, no other has its
// inode, and nobody takes it for stale.
func (s *socketFile) Close() error {
	var kept error
	if file, err := os.Lstat(s.path); err == nil && os.SameFile(file, s.file) {
		kept = os.Remove(s.path)
	}
	if errors.Is(kept, fs.ErrNotExist) || errors.Is(kept, fs.ErrPermission) { // as after dropping privileges
		kept = nil
	}
	return errors.Join(kept, s.UnixListener.Close())
}

// dialUnix waits while the kernel's backlog is full, as a TCP client does.
func dialUnix(ctx context.Context, at *net.UnixAddr) (net.Conn, error) {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, at.Net, at.Name)
		if errors.Is(err, unix.EACCES) {
			return nil, fmt.Errorf("%w; a client needs write permission on the socket, and search permission on its folders", err)
		}
		if !errors.Is(err, unix.EAGAIN) {
			return conn, err
		}
		time.Sleep(unixPause)
	}
}
