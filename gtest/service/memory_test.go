package service_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

const (
	readWrite = ucp.RemoteRead | ucp.RemoteWrite
	poolSize  = 1 << 20
)

// memoryOrder is a client's step with the server's memory. It takes its fields in turn.
type memoryOrder struct {
	Import []byte
	// Rounds is how often to run every kind of operation on the imported region.
	Rounds int
	// Echoes is how many messages to receive and send back.
	Echoes int
	// Time names an operation whose best mean time is wanted.
	Time string
}

type memoryAnswer struct {
	Succeeded, Faulted int
	// Mappings has the permissions of the client's mappings of a pool.
	Mappings []string
	Time     time.Duration
}

var poolMapping = regexp.MustCompile(`(?m)^\S+ (\S+) .*/memfd:pool`)

func (c *clientState) useMemory(node *ucp.Context, o *memoryOrder) (a memoryAnswer, err error) {
	ctx := context.Background()
	own, err := node.Alloc(poolSize, readWrite)
	if err == nil && o.Import != nil {
		c.remote, err = c.ep.Import(ctx, o.Import)
	}
	if err != nil {
		return a, err
	}
	buf := own.Bytes()
	for range o.Rounds {
		for _, err := range c.everyOperation(ctx, buf) {
			switch {
			case err == nil:
				a.Succeeded++
			case errors.Is(err, ucs.ErrAccess):
				a.Faulted++
			default:
				return a, err
			}
		}
	}
	for range o.Echoes {
		info, err := c.ep.RecvTag(ctx, 1, ucp.ExactMask, buf)
		if err := errors.Join(err, c.ep.SendTag(ctx, 1, buf[:info.Length])); err != nil {
			return a, err
		}
	}
	if o.Time != "" {
		if a.Time, err = c.time(ctx, o.Time, buf[:4096]); err != nil {
			return a, err
		}
	}
	maps, err := os.ReadFile("/proc/self/maps")
	for _, match := range poolMapping.FindAllSubmatch(maps, -1) {
		a.Mappings = append(a.Mappings, string(match[1]))
	}
	return a, errors.Join(err, own.Close())
}

func (c *clientState) everyOperation(ctx context.Context, buf []byte) []error {
	r := c.remote
	_, adding := r.FetchAdd64(ctx, 8192, 1)
	_, swapping := r.CompareSwap32(ctx, 8192, 0, 1)
	batch := ucp.Batch{Blocks: []ucp.Block{{Remote: r, Data: buf[:8]}, {Remote: r, Offset: 8192, Data: buf[8:40_000]}}}
	return []error{
		adding, swapping, r.Get(ctx, 0, buf[:4096]), r.Put(ctx, 0, buf[:8]), r.Get(ctx, 0, buf[:100_000]), r.Put(ctx, 0, buf[:100_000]),
		c.ep.GetBatch(ctx, batch), c.ep.PutBatch(ctx, batch),
		errors.Join(r.PostPut(ctx, 0, buf[:100]), r.PostAtomic64(ctx, 0, ucp.OpOr, 1), c.ep.Flush(ctx)),
	}
}

func (c *clientState) time(ctx context.Context, operation string, buf []byte) (best time.Duration, err error) {
	const rounds, calls = 30, 2000
	best, get := time.Hour, operation == "get"
	for range rounds {
		start := time.Now()
		for i := 0; i < calls && err == nil; i++ {
			if get {
				err = c.remote.Get(ctx, 0, buf)
			} else {
				_, err = c.remote.FetchAdd64(ctx, 0, 1)
			}
		}
		best = min(best, time.Since(start)/calls)
	}
	return best, err
}

func (c client) use(o memoryOrder) memoryAnswer {
	c.t.Helper()
	return c.do(order{Memory: &o}).Memory
}

// newPool registers a memfd that a client can recognize among its mappings.
func newPool(tb testing.TB, node *ucp.Context, access ucp.Access) (*os.File, *ucp.Memory) {
	tb.Helper()
	fd, err := unix.MemfdCreate("pool", unix.MFD_CLOEXEC)
	require.NoError(tb, err)
	file := os.NewFile(uintptr(fd), "pool")
	tb.Cleanup(func() { require.NoError(tb, file.Close()) })
	_, err = file.Write(payload(7, poolSize))
	require.NoError(tb, err)
	pool, err := node.RegisterFile(file, 0, poolSize, access)
	require.NoError(tb, err)
	return file, pool
}

func TestAClientMapsAFileWithItsRights(t *testing.T) {
	t.Parallel()
	s := startServer(t, ucp.Options{}, ucp.ListenOptions{})
	c, _ := s.join("UCX_TLS=posix")
	_, pool := newPool(t, s.Context, ucp.RemoteRead)
	a := c.use(memoryOrder{Import: pool.Export(), Rounds: 1})
	require.Equal(t, memoryAnswer{Succeeded: 3, Faulted: 6, Mappings: []string{"r--s"}}, a)
	require.True(t, bytes.Equal(payload(7, poolSize), pool.Bytes()))
}

func TestAClientSurvivesAFileThatKeepsShrinking(t *testing.T) {
	t.Parallel()
	s := startServer(t, ucp.Options{}, ucp.ListenOptions{})
	c, _ := s.join("UCX_TLS=posix")
	file, pool := newPool(t, s.Context, readWrite)
	require.Equal(t, memoryAnswer{Succeeded: 9, Mappings: []string{"rw-s"}}, c.use(memoryOrder{Import: pool.Export(), Rounds: 1}))
	require.NoError(t, file.Truncate(0))
	require.Equal(t, 9, c.use(memoryOrder{Rounds: 1}).Faulted)

	if race.Enabled { // its atomics end the process on a page that goes while they run
		return
	}
	const rounds = 300
	ctx, stop := context.WithCancel(s.ctx)
	resized := make(chan error)
	go func() {
		var err error
		for size := int64(0); ctx.Err() == nil && err == nil; size ^= poolSize {
			err = file.Truncate(size)
		}
		resized <- errors.Join(err, file.Truncate(poolSize))
	}()
	defer stop()
	a := c.use(memoryOrder{Rounds: rounds})
	stop()
	require.NoError(t, <-resized)
	require.Equal(t, 9*rounds, a.Succeeded+a.Faulted)
	require.Equal(t, 9, c.use(memoryOrder{Rounds: 1}).Succeeded, "the file has its size again")

	require.NoError(t, pool.Close())
	require.Equal(t, 9, c.use(memoryOrder{Rounds: 1}).Faulted)
}

// echo sends a buffer to a client that echoes, and receives into it.
func echo(ctx context.Context, ep *ucp.Endpoint, buf []byte) error {
	if err := ep.SendTag(ctx, 1, buf); err != nil {
		return err
	}
	_, err := ep.RecvTag(ctx, 1, ucp.ExactMask, buf)
	return err
}

func TestWithheldKeysLeaveAClientNoMapping(t *testing.T) {
	t.Parallel()
	for _, withhold := range []bool{true, false} {
		s := startServer(t, ucp.Options{WithholdKeys: withhold}, ucp.ListenOptions{})
		c, ep := s.join()
		_, pool := newPool(t, s.Context, readWrite)
		c.Tell(order{Memory: &memoryOrder{Echoes: 10}})
		for range 5 {
			require.NoError(t, echo(s.ctx, ep, pool.Bytes()[100:][:64<<10]))
			require.NoError(t, echo(s.ctx, ep, pool.Bytes()[100:]))
		}
		_, err := c.Hear()
		require.NoError(t, err)
		require.True(t, bytes.Equal(payload(7, poolSize), pool.Bytes()))
		// Imports are answered in order, so any that a message has begun ends before this one.
		mappings := c.use(memoryOrder{Import: s.Alloc(1, readWrite).Export()}).Mappings
		require.Equal(t, withhold, len(mappings) == 0, "%q", mappings)
	}
}

// benchmarkPair returns a server, a client in another process, and the server's end.
func benchmarkPair(b *testing.B, o ucp.Options) (*gtest.Node, *child.Process[order, answer], *ucp.Endpoint) {
	b.Helper()
	o.Config = gtest.Env("UCX_CMA_ALLOW_PTRACE=y")
	node, c := gtest.NewNode(b, o), child.Start[order, answer](b, child.Options{Env: []string{"UCX_TCP_NETDEVS=lo"}})
	listener, err := node.Worker.Listen("127.0.0.1:0")
	require.NoError(b, err)
	require.Empty(b, c.Ask(order{Dial: listener.Addr().String()}).Err)
	ep, err := listener.Accept(b.Context())
	require.NoError(b, err)
	return node, c, ep
}

// BenchmarkRegions reports the times that the client has measured.
func BenchmarkRegions(b *testing.B) {
	node, c, _ := benchmarkPair(b, ucp.Options{})
	_, file := newPool(b, node.Context, readWrite)
	alloc, heap := node.Alloc(poolSize, readWrite), node.Register(payload(7, poolSize), readWrite)
	copy(alloc.Bytes(), heap.Bytes())
	for _, k := range []struct {
		name, operation string
		memory          *ucp.Memory
	}{{"Alloc", "get", alloc}, {"RegisterFile", "get", file}, {"Register", "get", heap}, {"Alloc", "add", alloc}, {"RegisterFile", "add", file}} {
		b.Run(k.operation+"/"+k.name, func(b *testing.B) {
			var a answer
			for b.Loop() {
				a = c.Ask(order{Memory: &memoryOrder{Import: k.memory.Export(), Time: k.operation}})
			}
			b.ReportMetric(float64(a.Memory.Time), "ns/op")
		})
	}
}

// BenchmarkWithholdKeys times a message from a pool and its echo into it.
func BenchmarkWithholdKeys(b *testing.B) {
	for _, size := range []int{64 << 10, poolSize} {
		for _, withhold := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d/%t", size, withhold), func(b *testing.B) {
				node, c, ep := benchmarkPair(b, ucp.Options{WithholdKeys: withhold})
				buf := node.Alloc(size, readWrite).Bytes()
				c.Tell(order{Memory: &memoryOrder{Echoes: b.N}})
				b.ResetTimer()
				for range b.N {
					require.NoError(b, echo(b.Context(), ep, buf))
				}
			})
		}
	}
}
