package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

// load has goroutines write batches, read them back and compare every byte. It uses
// all of its tenant's blocks, so a tenant takes one load at a time.
type load struct {
	goroutines, batch int
	duration, timeout time.Duration
}

// run prints the rate once the time is up or ctx has ended.
func (l load) run(ctx context.Context, node *ucp.Context, c *client, stdout io.Writer) error {
	if l.goroutines < 1 || l.batch < 1 || l.batch > serverBlocks/l.goroutines {
		return fmt.Errorf("-goroutines and -batch must be positive, and their product at most %d", serverBlocks)
	}
	connecting, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	if _, err := c.session(connecting, nil); err != nil {
		return err
	}

	start := time.Now()
	ctx, stop := context.WithTimeout(ctx, l.duration)
	defer stop()
	work, fail := context.WithCancelCause(context.WithoutCancel(ctx)) // a last round may end
	defer fail(nil)
	var rounds atomic.Int64
	var running sync.WaitGroup
	for id := range l.goroutines {
		running.Go(func() {
			t, err := newTester(node, l, id)
			for more := true; more && err == nil; more = ctx.Err() == nil {
				err = t.round(work, c)
				rounds.Add(1)
			}
			if err != nil {
				fail(err)
			}
		})
	}
	running.Wait()
	if err := context.Cause(work); err != nil {
		return err
	}
	blocks := rounds.Load() * int64(l.batch)
	_, err := fmt.Fprintf(stdout, "wrote, read and verified %d blocks over %s: %.0f MB/s, reconnects: %d\n", blocks,
		strings.Join(c.current.plan.Lanes, " and "), float64(2*blocks*blockSize)/1e6/time.Since(start).Seconds(), c.sessions-1)
	return err
}

// tester is one goroutine of a load. Its blocks are id, id + goroutines, and so on.
type tester struct {
	load
	id, rounds int
	noise      []byte // each round sends from another offset, so that stale bytes show
	out, in    []block
}

func newTester(node *ucp.Context, l load, id int) (*tester, error) {
	mem, err := node.Alloc((2*l.batch+1)*blockSize, 0) // peers get no rights
	if err != nil {
		return nil, err
	}
	t := &tester{load: l, id: id, noise: mem.Bytes()[l.batch*blockSize:], out: make([]block, l.batch), in: make([]block, l.batch)}
	rand.Read(t.noise)
	for i := range t.in {
		t.in[i].data = mem.Bytes()[i*blockSize:][:blockSize]
	}
	return t, nil
}

var errMismatch = errors.New("differs from what was written; is another client using this tenant?")

func (t *tester) round(ctx context.Context, c *client) error {
	t.rounds++
	for i := range t.batch {
		index := t.id + (t.rounds*t.batch+i)%(serverBlocks/t.goroutines)*t.goroutines
		t.out[i] = block{index, t.noise[i*blockSize+t.rounds%1021*64:][:blockSize]} // a prime: no block repeats soon
		t.in[i].index = index
	}
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	err := c.do(ctx, func(s *session) error { // after a restart, the write is repeated too
		if err := s.write(ctx, t.out, []byte("written")); err != nil {
			return err
		}
		return s.read(ctx, t.in, []byte("read"))
	})
	if err != nil {
		return err
	}
	for i, b := range t.in {
		if !bytes.Equal(b.data, t.out[i].data) {
			return fmt.Errorf("block %d %w", b.index, errMismatch)
		}
	}
	return nil
}
