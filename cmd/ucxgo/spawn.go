package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/perf"
	"github.com/ucxgo/ucxgo/ucp"
)

const (
	// spawnedFlag marks the second process of doctor or perftest. perftest's talks
	// over an inherited socket, at spawnedFD, and listens nowhere.
	spawnedFlag = "spawned"
	spawnedFD   = 3

	exitTimeout = 30 * time.Second
)

func defineSpawned(flags *pflag.FlagSet, spawned *bool) {
	flags.BoolVar(spawned, spawnedFlag, false, "")
	flags.Lookup(spawnedFlag).Hidden = true
}

// withServer starts a server process, and calls client with a connection to
// it. The two share out cpus. The server has ended when withServer returns.
func withServer(cpus cpu.List, stderr io.Writer, client func(net.Conn) error) error {
	// The kernel sends Pdeathsig when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	server, conn, err := startServer(ctx, cpus[len(cpus)/2:], stderr)
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	// On another goroutine, because one that is locked to a thread yields slowly.
	done := make(chan error)
	go func() {
		err := cpus[:max(len(cpus)/2, min(len(cpus), 1))].Pin()
		if err == nil {
			err = client(conn)
		}
		done <- err
	}()
	if err = <-done; err != nil {
		kill()
	}
	defer time.AfterFunc(exitTimeout, kill).Stop()
	if exit := server.Wait(); exit != nil {
		return cmp.Or(err, fmt.Errorf("the server failed after the run: %w", exit))
	}
	return err
}

func startServer(ctx context.Context, cpus cpu.List, stderr io.Writer) (*exec.Cmd, net.Conn, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(fds[1]), "control")
	defer theirs.Close() //nolint:errcheck // nothing is written through this copy
	conn, err := adopt(fds[0])
	if err != nil {
		return nil, nil, err
	}
	server := exec.CommandContext(ctx, self, "perftest", "--"+spawnedFlag)
	if len(cpus) > 0 {
		server.Args = append(server.Args, "-c", cpus.String())
	}
	server.Stderr = stderr
	server.ExtraFiles = []*os.File{theirs}
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := server.Start(); err != nil {
		return nil, nil, cmp.Or(err, conn.Close())
	}
	return server, conn, nil
}

// adopt turns a socket into a connection, and closes the descriptor.
func adopt(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "control")
	conn, err := net.FileConn(file)
	return conn, cmp.Or(err, file.Close())
}

// serveParent is the spawned server.
func serveParent(opts ucp.Options) error {
	conn, err := adopt(spawnedFD)
	if err != nil {
		return fmt.Errorf("--%s is for the server that --spawn starts: %w", spawnedFlag, err)
	}
	if perf.Serve(conn, opts, func(perf.Params) {}) != nil {
		return errReported
	}
	return nil
}
