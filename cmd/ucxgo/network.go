package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/perf"
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/ucp"
)

const (
	dialTimeout = 10 * time.Second
	// startupGrace is how long a client retries, for scripts that start both
	// sides at once.
	startupGrace = 2 * time.Second
)

func dial(address string) (net.Conn, error) {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", address, dialTimeout)
		if err == nil {
			return conn, nil
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Since(start) > startupGrace {
			return nil, fmt.Errorf("%w; start \"ucxgo perftest\" on that host and give its port with -p, or use --spawn", err)
		}
	}
}

// serve serves one run. Connections that ask for none, such as a script's
// check that the port is open, do not count.
func serve(address string, opts ucp.Options, stderr io.Writer) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; -p and --bind choose another port and address", err)
	}
	stop := func() { _ = listener.Close() } // twice is harmless
	defer stop()
	terminal.Notef(stderr, "waiting for a client on %s", listener.Addr())
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		err = perf.Serve(conn, opts, func(p perf.Params) {
			stop()
			terminal.Notef(stderr, "serving %s to %s", p.Test, conn.RemoteAddr())
		})
		if !errors.Is(err, perf.ErrNotClient) {
			return err
		}
		terminal.Notef(stderr, "ignoring %s: %v", conn.RemoteAddr(), err)
	}
}
