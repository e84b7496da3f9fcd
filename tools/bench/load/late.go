package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	waiters      = 1000
	waitDeadline = 10 * time.Millisecond

	bulkSize  = 16 << 20
	bulkPause = 200 * time.Millisecond
)

// contended is something that many goroutines wait on, while large messages pass.
type contended struct {
	wait          func(context.Context) error // until the context ends
	send, receive func([]byte) error
}

func contendedWorker() (contended, error) {
	ctx := context.Background()
	pair, err := newWorkerPair(1)
	if err != nil {
		return contended{}, err
	}
	receive := func(ctx context.Context, tag uint64, buf []byte) error {
		_, err := pair.far.RecvTag(ctx, tag, ucp.ExactMask, buf)
		return err
	}
	return contended{
		wait:    func(ctx context.Context) error { return receive(ctx, otherTag+1, nil) },
		send:    func(buf []byte) error { return pair.endpoints[0].SendTag(ctx, otherTag, buf) },
		receive: func(buf []byte) error { return receive(ctx, otherTag, buf) },
	}, nil
}

// contendedMutex takes the lock where a receive must: to post itself, and to withdraw.
func contendedMutex() contended {
	var mu sync.Mutex
	var posted int
	count := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		posted += n
	}
	offered, copied := make(chan []byte), make(chan struct{})
	return contended{
		wait: func(ctx context.Context) error {
			count(1)
			<-ctx.Done()
			count(-1)
			return ctx.Err()
		},
		send: func(buf []byte) error {
			offered <- buf
			<-copied
			return nil
		},
		receive: func(buf []byte) error {
			count(1)
			copy(buf, <-offered)
			count(-1)
			copied <- struct{}{}
			return nil
		},
	}
}

// late measures how long after their deadlines waits return, beside CPU-bound goroutines.
func (l *load) late(quantile string) error {
	share, err := quantileNamed(quantile)
	if err != nil {
		return err
	}
	c := contendedMutex()
	if !l.control {
		if c, err = contendedWorker(); err != nil {
			return err
		}
	}
	defer occupyProcs()()
	var sent atomic.Int64
	src := slices.Repeat([]byte{1}, bulkSize)
	repeat(func() error { return c.receive(make([]byte, bulkSize)) })
	repeat(func() error {
		err := c.send(src)
		sent.Add(1)
		time.Sleep(bulkPause)
		return err
	})

	// The load goes on until the last wait has returned.
	end := time.Now().Add(l.length)
	each, errs := make([]samples, waiters), make([]error, waiters)
	var group sync.WaitGroup
	for i := range waiters {
		group.Go(func() { each[i], errs[i] = c.waitUntil(end) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	all := slices.Concat(each...)
	slices.Sort(all)
	return report(usec(all.at(share)), "µs late", fmt.Sprintf("%v; %d large messages", all, sent.Load()))
}

// waitUntil waits at least once, and returns how late each wait was.
func (c contended) waitUntil(end time.Time) (late samples, err error) {
	for len(late) == 0 || time.Now().Before(end) {
		due := time.Now().Add(waitDeadline)
		ctx, cancel := context.WithDeadline(context.Background(), due)
		err := c.wait(ctx)
		late = append(late, time.Since(due))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return nil, errors.Join(errors.New("a wait did not end by its deadline"), err)
		}
	}
	return late, nil
}
