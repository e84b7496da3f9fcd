package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

// connCommand makes this program one end of a net.Conn run, on its standard input.
const connCommand = "conn"

func usecEach(start time.Time, n uint64) float64 {
	return time.Since(start).Seconds() * 1e6 / float64(n)
}

// runCopy times Go's copy between two buffers.
func runCopy(size int, n uint64) (r reading, err error) {
	src, dst := bytes.Repeat([]byte{1}, size), bytes.Repeat([]byte{2}, size)
	err = onCore(0, func() {
		start := time.Now()
		for range n {
			copy(dst, src)
		}
		r.usec = usecEach(start, n)
	})
	return r, err
}

// runConn connects two pinned processes over loopback.
func runConn(r row, n uint64) (reading, error) {
	self, err := os.Executable()
	if err != nil {
		return reading{}, err
	}
	ends, err := loopbackPair()
	if err != nil {
		return reading{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), runTimeout)
	defer cancel()
	var stdout strings.Builder
	var started []*exec.Cmd
	for core, role := range []string{"client", "server"} {
		cmd := command(ctx, nil, "taskset", "-c", fmt.Sprint(core), self, connCommand, role, r.test, fmt.Sprint(r.size), fmt.Sprint(n))
		cmd.Stdin, cmd.Stderr = ends[core], os.Stderr
		if role == "client" {
			cmd.Stdout = &stdout
		}
		// With our copy closed, one process's end is the other's too.
		if err = errors.Join(err, cmd.Start(), ends[core].Close()); cmd.Process != nil {
			started = append(started, cmd)
		}
	}
	for _, cmd := range started {
		err = errors.Join(err, cmd.Wait())
	}
	if err != nil {
		return reading{}, err
	}
	return parseTime(stdout.String())
}

func loopbackPair() (ends [2]*os.File, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return ends, err
	}
	defer listener.Close() //nolint:errcheck // it holds no data
	dial := func() (*net.TCPConn, error) { return net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)) }
	for i, open := range []func() (*net.TCPConn, error){dial, listener.AcceptTCP} {
		conn, err := open()
		if err != nil {
			return ends, err
		}
		ends[i], err = conn.File()
		if err = errors.Join(err, conn.Close()); err != nil {
			return ends, err
		}
	}
	return ends, nil
}

// connProcess takes a role, a test, a size and a count, and prints microseconds a message.
func connProcess(args []string) error {
	var role, test string
	var size, n uint64
	if _, err := fmt.Sscan(strings.Join(args, " "), &role, &test, &size, &n); err != nil {
		return fmt.Errorf("%s is for the processes that bench starts itself: %w", connCommand, err)
	}
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return err
	}
	end := connEnd{conn, role == "client", bytes.Repeat([]byte{1}, int(size))}
	round, messages := end.stream, n
	if test == "tag_lat" {
		round, messages = end.pingPong, 2*n
	}
	if err := round(n/10 + 1); err != nil { // warms up, and waits for the peer to start
		return err
	}
	start := time.Now()
	if err := round(n); err != nil {
		return err
	}
	_, err = fmt.Println(usecEach(start, messages))
	return err
}

type connEnd struct {
	conn   net.Conn
	client bool
	buf    []byte
}

// move writes or reads all of buf.
func (e connEnd) move(write bool, buf []byte) (err error) {
	if write {
		_, err = e.conn.Write(buf)
	} else {
		_, err = io.ReadFull(e.conn, buf)
	}
	return err
}

func (e connEnd) pingPong(n uint64) (err error) {
	for ; n > 0 && err == nil; n-- {
		if err = e.move(e.client, e.buf); err == nil {
			err = e.move(!e.client, e.buf)
		}
	}
	return err
}

// stream ends with a receipt, so that all has arrived.
func (e connEnd) stream(n uint64) error {
	for range n {
		if err := e.move(e.client, e.buf); err != nil {
			return err
		}
	}
	return e.move(!e.client, e.buf[:1])
}
