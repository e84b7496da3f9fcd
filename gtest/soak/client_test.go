package soak_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// hang is how long an operation may take, on a loaded machine with the race detector.
const hang = time.Minute

// client is one goroutine's share of an endpoint.
type client struct {
	*rand.Rand
	worker  *ucp.Worker
	ep      *ucp.Endpoint
	remotes [2]*ucp.Remote
	slot    uint64
	buffers [2][]byte // a slice and an Alloc, of two slots each
	// returned is a buffer that a call has given back after its deadline.
	returned []byte
	// tookBack is set once a deadline may have cost the endpoint.
	tookBack func()
}

func (c *client) pick() (src, dst []byte) {
	size := 1 + c.IntN([]int{64, 10_000, 100_000, slotSize - 8}[c.IntN(4)])
	return c.buffers[c.IntN(2)][:size], c.buffers[c.IntN(2)][slotSize:][:size]
}

func (c *client) hurried(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(c.IntN(300))*time.Microsecond)
}

func same(what string, want, got []byte) error {
	if !bytes.Equal(want, got) {
		return fmt.Errorf("%s of %d bytes gave the wrong ones", what, len(want))
	}
	return nil
}

// step does one random thing.
func (c *client) step() error {
	ctx, cancel := context.WithTimeout(context.Background(), hang)
	defer cancel()
	steps := []func(context.Context) error{c.putGet, c.fenced, c.atomics, c.echo, c.echo, c.giveUp}
	if err := steps[c.IntN(len(steps))](ctx); err != nil {
		return err
	}
	if bytes.Count(c.returned, []byte{0}) != len(c.returned) {
		return errors.New("a buffer was written after its call had returned")
	}
	return nil
}

func (c *client) putGet(ctx context.Context) error {
	r := c.remotes[c.IntN(2)]
	src, dst := c.pick()
	if err := r.Put(ctx, c.slot+8, fill(src, c.Uint64())); err != nil {
		return err
	}
	if err := r.Get(ctx, c.slot+8, dst); err != nil {
		return err
	}
	return same("a get", src, dst)
}

func (c *client) fenced(ctx context.Context) error {
	r := c.remotes[c.IntN(2)]
	src, dst := c.pick()
	cut := c.IntN(len(fill(src, c.Uint64())))
	put, err := c.ep.StartPutBatch(ucp.Batch{Blocks: []ucp.Block{
		{Remote: r, Offset: c.slot + 8, Data: src[:cut]}, {Remote: r, Offset: c.slot + 8 + uint64(cut), Data: src[cut:]},
	}})
	if err != nil {
		return err
	}
	c.ep.Fence()
	if err := errors.Join(r.Get(ctx, c.slot+8, dst), put.Wait(ctx)); err != nil {
		return err
	}
	return same("a fenced get", src, dst)
}

func (c *client) atomics(ctx context.Context) error {
	r, value, delta := c.remotes[c.IntN(2)], c.Uint64(), c.Uint64()
	if _, err := r.Atomic64(ctx, c.slot, ucp.OpSwap, value); err != nil {
		return err
	}
	before, err := r.FetchAdd64(ctx, c.slot, delta)
	if err != nil {
		return err
	}
	after, err := r.CompareSwap64(ctx, c.slot, 0, 0)
	if err == nil && (before != value || after != value+delta) {
		err = errors.New("an atomic gave the wrong value")
	}
	return err
}

func (c *client) echo(ctx context.Context) error {
	src, dst := c.pick()
	seed := c.Uint64() &^ 1
	// An unmatched receive belongs to no peer, so the peer's end has to cancel it.
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for {
			select {
			case <-c.ep.Done():
				return
			case <-waiting.Done():
				return
			case <-time.After(time.Second): // UD notices that end only when it sends
				_ = c.ep.SendActive(waiting, echoID, []byte{1, 7: 0}, nil)
			}
		}
	}()
	if err := c.ep.SendActive(ctx, echoID, binary.LittleEndian.AppendUint64(nil, seed), fill(src, seed)); err != nil {
		return err
	}
	info, err := c.worker.RecvTag(waiting, seed, ucp.ExactMask, dst)
	if errors.Is(err, context.Canceled) {
		return c.ep.Err()
	} else if err != nil {
		return err
	}
	return same("an echo", src, dst[:info.Length])
}

func (c *client) giveUp(ctx context.Context) error {
	src, _ := c.pick()
	seed := c.Uint64() | 1
	fill(src, seed)
	soon, cancel := c.hurried(ctx)
	defer cancel()
	var err error
	began := time.Now()
	if c.IntN(2) == 0 {
		c.returned = make([]byte, slotSize)
		err = c.remotes[c.IntN(2)].Get(soon, c.slot, c.returned)
		clear(c.returned)
	} else {
		err = c.ep.SendActive(soon, echoID, binary.LittleEndian.AppendUint64(nil, seed), src)
		clear(src) // the server must get the earlier bytes, or an error
	}
	if time.Since(began) >= 100*time.Millisecond {
		c.tookBack()
	}
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ucs.ErrPeerFailed) {
		return nil
	}
	return err
}
