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
	// nextRunTimeout is how long a server waits for the next run of a batch.
	nextRunTimeout = time.Minute
)

func dial(address string, ucx bool) (net.Conn, error) {
	advice := `start "ucxgo perftest" on that host and give its port with -p, or use --spawn`
	if ucx {
		advice = "start ucx_perftest on that host, anew for each run, and give its port with -p"
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", address, dialTimeout)
		if err == nil {
			return conn, nil
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Since(start) > startupGrace {
			return nil, fmt.Errorf("%w; %s", err, advice)
		}
	}
}

// serve serves one run, or one batch of them. Connections that ask for none, such as a script's
// check that the port is open, do not count.
func serve(address string, opts ucp.Options, ucx bool, stderr io.Writer) error {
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
		more := false
		accepted := func(p perf.Params) {
			if more = p.More; !more {
				stop()
			}
			terminal.Notef(stderr, "serving %s to %s", p.Test, conn.RemoteAddr())
		}
		if ucx {
			err = perf.ServeUCX(conn, opts, stderr, accepted)
		} else {
			err = perf.Serve(conn, opts, accepted)
		}
		switch {
		case errors.Is(err, perf.ErrNotClient):
			terminal.Notef(stderr, "ignoring %s: %v", conn.RemoteAddr(), err)
		case err != nil || !more:
			return err
		default:
			if err := listener.(*net.TCPListener).SetDeadline(time.Now().Add(nextRunTimeout)); err != nil {
				return err
			}
		}
	}
}
