package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/ucxgo/ucxgo/ucp"
)

// otherTag is for whatever goes on beside the echoes, whose tags count the connections from 1.
const otherTag = 0

func serveMessages(w *ucp.Worker) (net.Addr, error) {
	if w == nil {
		return serveBytes()
	}
	ctx := context.Background()
	listener, err := w.Listen(loopback)
	if err != nil {
		return nil, err
	}
	var accepted uint64
	repeat(func() error {
		ep, err := listener.Accept(ctx)
		if err != nil {
			return err
		}
		accepted++
		tag, buf := accepted, make([]byte, requestSize)
		repeat(func() error {
			if _, err := w.RecvTag(ctx, tag, ucp.ExactMask, buf); err != nil {
				return err
			}
			return ep.SendTag(ctx, tag, buf)
		})
		return nil
	})
	return listener.Addr(), nil
}

func serveBytes() (net.Addr, error) {
	listener, err := net.Listen("tcp", loopback)
	if err != nil {
		return nil, err
	}
	repeat(func() error {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		buf := make([]byte, requestSize)
		repeat(func() error {
			if _, err := io.ReadFull(conn, buf); err != nil {
				return err
			}
			_, err := conn.Write(buf)
			return err
		})
		return nil
	})
	return listener.Addr(), nil
}

// dialMessages gives each caller a connection.
func dialMessages(w *ucp.Worker, address string, callers int) (calls []call, err error) {
	calls = make([]call, callers)
	for i := range calls {
		if w == nil {
			calls[i], err = dialBytes(address)
		} else {
			calls[i], err = dialTag(w, address, uint64(i+1))
		}
		if err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// dialTag waits for one answer, so that the server accepts connections in the order of their tags.
func dialTag(w *ucp.Worker, address string, tag uint64) (call, error) {
	ctx, buf := context.Background(), make([]byte, requestSize)
	ep, err := w.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := checkLane(ep); err != nil {
		return nil, err
	}
	echo := func() error {
		if err := ep.SendTag(ctx, tag, buf); err != nil {
			return err
		}
		_, err := w.RecvTag(ctx, tag, ucp.ExactMask, buf)
		return err
	}
	return echo, echo()
}

// checkLane keeps a fall back to tcp from passing for the default path.
func checkLane(ep *ucp.Endpoint) error {
	plan, err := ep.ExplainSend(nil)
	if err == nil && os.Getenv("UCX_TLS") == "" && !strings.HasPrefix(plan.Lanes[0], "shm") {
		return fmt.Errorf("messages do not go by shm, but by %v", plan)
	}
	return err
}

func dialBytes(address string) (call, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, requestSize)
	return func() error {
		if _, err := conn.Write(buf); err != nil {
			return err
		}
		_, err := io.ReadFull(conn, buf)
		return err
	}, nil
}
