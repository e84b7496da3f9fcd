package selfcheck

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	// patience is for one batch, which takes an adapter microseconds.
	patience = 500 * time.Millisecond
	// armings takes the two bits of their sequence number round.
	armings = 5
)

func (c *check) notify() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// exchange calls post, and waits for the completions that are due.
func (c *check) exchange(post func() error) error {
	c.batches++
	armed := c.batches <= armings
	if armed {
		if err := c.cq.Arm(); err != nil {
			return err
		}
	}
	if err := post(); err != nil {
		return err
	}
	if err := c.awaitCompletions(); err != nil || !armed {
		return err
	}
	select {
	case <-c.woken:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("arming %d gave no event: %w", c.batches, ErrSilent)
	}
}

// await calls done until it returns true, and for the last time after patience has run out.
func await(done func() bool) bool {
	for start := time.Now(); ; {
		waited := time.Since(start)
		switch {
		case done():
			return true
		case waited > patience:
			return false
		case waited > time.Millisecond:
			time.Sleep(100 * time.Microsecond)
		default:
			runtime.Gosched()
		}
	}
}

func (c *check) awaitCompletions() (err error) {
	ended := await(func() bool {
		for err == nil && len(c.sent)+len(c.received) > 0 {
			var n int
			n, err = c.poll()
			if n == 0 {
				return err != nil
			}
		}
		return true
	})
	if !ended {
		return fmt.Errorf("%d completions are missing: %w", len(c.sent)+len(c.received), ErrSilent)
	}
	return err
}

// poll matches the next completion, if there is one.
func (c *check) poll() (int, error) {
	if c.reader != nil {
		n, err := c.reader.Read(c.reader)
		return n, cmp.Or(err, c.reader.mismatch)
	}
	var polled [1]verbs.Completion
	n, err := c.cq.Poll(polled[:])
	if n == 0 {
		return 0, err
	}
	return n, c.match(&polled[0])
}

// match takes a completion off its list, on which it must be the first.
func (c *check) match(got *verbs.Completion) error {
	list, isReceive := &c.sent, got.ID&adapter.ReceiveID != 0
	if isReceive {
		list = &c.received
	}
	if got.Status != verbs.Success {
		return fmt.Errorf("%v (vendor code %#x)", got.Status, got.Vendor)
	}
	if len(*list) == 0 || (*list)[0].ID != got.ID || (*list)[0].QP != got.QP {
		return fmt.Errorf("a completion of request %#x on QP %#x is not due", got.ID, got.QP)
	}
	want := (*list)[0]
	*list = (*list)[1:]
	switch {
	case isReceive && got.Length != want.Length:
		return fmt.Errorf("%d bytes were received, and should be %d", got.Length, want.Length)
	case want.SourceQP != 0 && got.SourceQP != want.SourceQP:
		return fmt.Errorf("a datagram is from QP %#x, and should be from %#x", got.SourceQP, want.SourceQP)
	}
	return nil
}

// compare checks all the areas. If late is set, that may take a while to be right: an
// adapter acknowledges a write or an atomic that is still on its way there.
func (c *check) compare(late bool) error {
	if late {
		await(func() bool { return bytes.Equal(c.memory[:areasSize], c.want) })
	}
	if bytes.Equal(c.memory[:areasSize], c.want) {
		return nil
	}
	for i, want := range c.want {
		if got := c.memory[i]; got != want {
			return fmt.Errorf("byte %d is %#02x, and should be %#02x", i%halfArea, got, want)
		}
	}
	return nil
}
