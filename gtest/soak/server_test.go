package soak_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const (
	clients  = 4 // goroutines for each server
	slotSize = 600 << 10
	both     = ucp.RemoteRead | ucp.RemoteWrite
	echoID   = 1
)

// fill writes the bytes that a seed stands for.
func fill(b []byte, seed uint64) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	_, _ = rand.NewChaCha8(key).Read(b[:min(len(b), 4099)]) // it never fails
	for n := 4099; n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
	return b
}

// card is how a server is reached.
type card struct {
	Address []byte
	Keys    [2][]byte // of an Alloc and of a slice, with a slot for each client
}

// server owns two regions, and sends each active message back as a tagged one.
type server struct {
	card
	node    *ucp.Context
	worker  *ucp.Worker
	running sync.WaitGroup
}

func newServer(o ucp.Options, fatal func(error)) (*server, error) {
	node, err := ucp.NewContext(o)
	if err != nil {
		return nil, err
	}
	worker, noWorker := node.NewWorker(ucp.WorkerOptions{})
	alloc, noAlloc := node.Alloc(clients*slotSize, both)
	heap, noHeap := node.Register(make([]byte, clients*slotSize), both)
	if err := errors.Join(noWorker, noAlloc, noHeap); err != nil {
		return nil, errors.Join(err, node.Close())
	}
	s := &server{card: card{worker.Address(), [2][]byte{alloc.Export(), heap.Export()}}, node: node, worker: worker}
	for i := range 2 * clients {
		buf := make([]byte, slotSize)
		if mem, err := node.Alloc(slotSize, both); err != nil {
			return nil, errors.Join(err, s.close())
		} else if i%2 == 0 {
			buf = mem.Bytes()
		}
		s.running.Go(func() {
			if err := echo(worker, buf); !errors.Is(err, ucs.ErrClosed) {
				fatal(err)
			}
		})
	}
	return s, nil
}

// echo takes the seed of the payload as the header. An odd one asks for no reply.
func echo(worker *ucp.Worker, buf []byte) error {
	ctx, want := context.Background(), make([]byte, slotSize)
	for {
		m, err := worker.RecvActive(ctx, echoID, nil, nil)
		if err != nil {
			return err
		}
		seed, payload := binary.LittleEndian.Uint64(m.Header), buf[:m.Length]
		err = m.Read(ctx, payload)
		if err == nil && !bytes.Equal(payload, fill(want[:m.Length], seed)) {
			return fmt.Errorf("a message of %d bytes came changed", m.Length)
		}
		if err == nil && seed%2 == 0 {
			err = m.From.SendTag(ctx, seed, payload)
		}
		if err != nil && !errors.Is(err, ucs.ErrPeerFailed) {
			return err
		}
	}
}

func (s *server) close() error {
	err := s.worker.Close()
	s.running.Wait() // before their buffers go
	return errors.Join(err, s.node.Close())
}

// usage is what must not grow.
type usage struct{ Heap, Descriptors, Goroutines int }

func measure() usage {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	open, _ := os.ReadDir("/proc/self/fd")
	return usage{int(stats.HeapAlloc), len(open), runtime.NumGoroutine()}
}

// report is a server process's answer to any order.
type report struct {
	Card  card
	Usage usage
}

func serveParent() error {
	s, err := newServer(ucp.Options{Config: gtest.Env(os.Environ()...)}, func(err error) { panic(err) })
	if err != nil {
		return err
	}
	go collectGarbage(context.Background())
	err = child.Serve(func(struct{}) (report, error) { return report{s.card, measure()}, nil })
	return errors.Join(err, s.close())
}

func collectGarbage(ctx context.Context) {
	for ctx.Err() == nil {
		runtime.GC()
		time.Sleep(100 * time.Millisecond)
	}
}
