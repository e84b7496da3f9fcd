package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	stalledPeers = 100
	fillSize     = 4 << 10 // eager on every transport
	// Peers count as stalled when no send has ended for settleTime. It is longer than
	// tcp waits before it probes a closed window or retransmits.
	settleTime = 500 * time.Millisecond
)

// A disturbance starts on a worker. Its check says what it did, and fails if it did not last.
type disturbance func(*ucp.Worker, *child) (check func() (string, error), err error)

// latency measures round trips on a worker that has other peers too.
func (l *load) latency(beside, quantile string) error {
	share, err := quantileNamed(quantile)
	if err != nil {
		return err
	}
	disturb := map[string]disturbance{"stopped": stallStopped, "unreceived": stallUnreceived, "gets": getInBulk}[beside]
	if disturb == nil {
		return fmt.Errorf("no disturbance %q; use stopped, unreceived or gets", beside)
	}
	c, err := l.connect("tag", overUCP)
	if err != nil {
		return err
	}
	check := func() (string, error) { return "undisturbed", nil }
	if !l.control {
		bystander, err := l.spawn(bystanderRole, beside)
		if err != nil {
			return err
		}
		if check, err = disturb(c.worker, bystander); err != nil {
			return err
		}
	}
	times, err := roundTrips(c.calls[0], l.length)
	if err != nil {
		return err
	}
	done, err := check()
	if err != nil {
		return err
	}
	return errors.Join(report(usec(times.at(share)), "µs a round trip", fmt.Sprintf("%v; %s", times, done)), c.server.stop())
}

// serveBystander sends each client the key to a part of its heap, and receives nothing.
func serveBystander(beside string) error {
	if beside == "unreceived" { // by default it would hold 3 GiB of messages
		if err := os.Setenv("UCX_MAX_UNEXPECTED", "256k"); err != nil {
			return err
		}
	}
	node, worker, err := newWorker()
	if err != nil {
		return err
	}
	memory, err := node.Register(slices.Repeat([]byte{1}, bulkSize), ucp.RemoteRead)
	if err != nil {
		return err
	}
	listener, err := worker.Listen(loopback)
	if err != nil {
		return err
	}
	repeat(func() error {
		ep, err := listener.Accept(context.Background())
		if err != nil {
			return err
		}
		return ep.SendTag(context.Background(), otherTag, memory.Export())
	})
	return ready(listener.Addr().String())
}

func dialBystander(w *ucp.Worker, bystander *child) (ep *ucp.Endpoint, key []byte, err error) {
	if ep, err = w.Dial(context.Background(), bystander.address); err != nil {
		return nil, nil, err
	}
	key = make([]byte, 4<<10)
	info, err := w.RecvTag(context.Background(), otherTag, ucp.ExactMask, key)
	if err != nil {
		return nil, nil, err
	}
	return ep, key[:info.Length], nil
}

func stallStopped(w *ucp.Worker, bystander *child) (func() (string, error), error) {
	return stall(w, bystander, true)
}

func stallUnreceived(w *ucp.Worker, bystander *child) (func() (string, error), error) {
	return stall(w, bystander, false)
}

// stall leaves a send waiting on each of many endpoints.
func stall(w *ucp.Worker, bystander *child, stop bool) (check func() (string, error), err error) {
	peers := make([]filler, stalledPeers)
	for i := range peers {
		if peers[i].ep, _, err = dialBystander(w, bystander); err != nil {
			return nil, err
		}
	}
	if stop {
		if err := bystander.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
			return nil, err
		}
	}
	buf := make([]byte, fillSize)
	sent := func() (n int) {
		for i := range peers {
			n += peers[i].sent
		}
		return n
	}
	for moved := time.Now(); time.Since(moved) < settleTime; {
		before := sent()
		time.Sleep(settleTime / 50)
		for i := range peers {
			if err := peers[i].fill(buf); err != nil {
				return nil, err
			}
		}
		if sent() != before {
			moved = time.Now()
		}
	}
	return func() (string, error) {
		for i := range peers {
			if peers[i].last.Ready() {
				return "", errors.Join(errors.New("a peer did not stay stalled"), peers[i].last.Wait(context.Background()))
			}
		}
		return fmt.Sprintf("%d peers stalled after %d KiB each", len(peers), sent()*fillSize/1024/len(peers)), nil
	}, nil
}

// filler sends on an endpoint until a send has to wait.
type filler struct {
	ep   *ucp.Endpoint
	sent int
	last ucp.Request
}

func (f *filler) fill(buf []byte) (err error) {
	for f.sent == 0 || f.last.Ready() {
		if f.sent > 0 {
			if err := f.last.Wait(context.Background()); err != nil {
				return err
			}
		}
		if f.last, err = f.ep.StartSendTag(otherTag, buf); err != nil {
			return err
		}
		f.sent++
	}
	return nil
}

// getInBulk has a goroutine read the bystander's heap without a pause.
func getInBulk(w *ucp.Worker, bystander *child) (func() (string, error), error) {
	ctx, buf := context.Background(), make([]byte, bulkSize)
	ep, key, err := dialBystander(w, bystander)
	if err != nil {
		return nil, err
	}
	remote, err := ep.Import(ctx, key)
	if err != nil {
		return nil, err
	}
	plan, err := remote.Explain(ucp.OpGet, buf)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(plan.Lanes[0], "cma") {
		return nil, fmt.Errorf("the gets do not go by cma, but by %v", plan)
	}
	if err := remote.Get(ctx, 0, buf); err != nil { // takes the page faults
		return nil, err
	}
	var gets atomic.Int64
	start := time.Now()
	repeat(func() error {
		defer gets.Add(1)
		return remote.Get(ctx, 0, buf)
	})
	return func() (string, error) {
		if gets.Load() == 0 && time.Since(start) >= shortRun {
			return "", errors.New("no get ended beside the round trips")
		}
		return fmt.Sprintf("gets at %.0f MiB/s", float64(gets.Load()*bulkSize>>20)/time.Since(start).Seconds()), nil
	}, nil
}
