package gtest_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// The fault matrix runs every operation on every transport against a peer that is
// killed or falls silent. Access faults and closing are part of gtest.RMA.

// victim is a peer that owns two regions and receives nothing.
type victim struct {
	exports
	// On a mock fabric, silence is the network's; otherwise the process is stopped.
	kill, silence, resume func()
}

// arena is a node, and a source of peers on one transport.
type arena struct {
	*gtest.Node
	mock, shared bool
	newVictim    func() *victim
}

const matrixTimeout = time.Second

func eachTransport(t *testing.T, run func(*testing.T, *arena)) {
	for _, tls := range []string{"sm", "posix", "cma", "tcp", "rc_v", "rc_x", "ud_v", "ud_x"} {
		t.Run(tls, func(t *testing.T) {
			env := []string{"UCX_TLS=" + tls, "UCX_PEER_TIMEOUT=" + matrixTimeout.String(), "UCX_LOG_LEVEL=error"}
			if tls == "tcp" {
				env = append(env, "UCX_NET_DEVICES=lo")
			}
			o, a := ucp.Options{AllowEmulation: true, Config: gtest.Env(env...)}, &arena{mock: strings.Contains(tls, "_")}
			if a.shared = !a.mock && tls != "tcp"; !a.mock {
				a.Node, a.newVictim = gtest.NewNode(t, o), func() *victim {
					p := startOwner(t, env...)
					signal := func(s syscall.Signal) func() { return func() { p.Signal(s) } }
					return &victim{p.exports, signal(syscall.SIGKILL), p.Stop, signal(syscall.SIGCONT)}
				}
				run(t, a)
				return
			}
			t.Parallel() // these mostly wait
			fabric := gtest.NewFabric(t, ibmock.RoCEHost())
			a.Node, a.newVictim = fabric.NewNode(o), func() *victim {
				n := fabric.NewNode(o)
				alloc, heap := n.Alloc(regionSize, readWrite), n.Register(make([]byte, regionSize), readWrite)
				return &victim{
					exports: exports{n.Worker.Address(), alloc.Export(), heap.Export()}, kill: n.Host.Kill,
					silence: func() { fabric.DropIf(func(ibmock.Packet) bool { return true }) },
					resume:  func() { fabric.DropIf(nil) },
				}
			}
			run(t, a)
		})
	}
}

// operation is one blocking call, which may use buf.
type operation func(ctx context.Context, buf []byte) error

func (a *arena) operations(t *testing.T, v *victim) (*ucp.Endpoint, map[string]operation) {
	ep, err := a.Worker.Connect(t.Context(), v.Address)
	require.NoError(t, err)
	all := map[string]operation{
		"send":        func(ctx context.Context, b []byte) error { return ep.SendTag(ctx, 1, b[:1000]) },
		"send parts":  func(ctx context.Context, b []byte) error { return ep.SendTag(ctx, 1, b[:100_000]) },
		"send large":  func(ctx context.Context, b []byte) error { return ep.SendTag(ctx, 1, b) },
		"send alloc":  func(ctx context.Context, b []byte) error { return ep.SendTag(ctx, 1, b) },
		"send sync":   func(ctx context.Context, b []byte) error { return ep.SendTagSync(ctx, 1, b[:8]) },
		"send active": func(ctx context.Context, b []byte) error { return ep.SendActive(ctx, 1, b[:8], b) },
		"flush":       func(ctx context.Context, _ []byte) error { return ep.Flush(ctx) },
		"import": func(ctx context.Context, _ []byte) error {
			r, err := ep.Import(ctx, v.Alloc)
			if err != nil {
				return err
			}
			return r.Close()
		},
	}
	for kind, key := range map[string][]byte{" alloc": v.Alloc, " heap": v.Heap} {
		r, err := ep.Import(t.Context(), key)
		require.NoError(t, err)
		all["put"+kind] = func(ctx context.Context, b []byte) error { return r.Put(ctx, 8, b) }
		all["get"+kind] = func(ctx context.Context, b []byte) error { return r.Get(ctx, 8, b) }
		all["batch"+kind] = func(ctx context.Context, b []byte) error {
			blocks := []ucp.Block{{Remote: r, Offset: 8, Data: b[:100]}, {Remote: r, Offset: 108, Data: b[100:]}}
			return ep.GetBatch(ctx, ucp.Batch{Blocks: blocks, Notice: &ucp.Notice{}})
		}
		all["put batch"+kind] = func(ctx context.Context, b []byte) error {
			return ep.PutBatch(ctx, ucp.Batch{Blocks: []ucp.Block{{Remote: r, Offset: 8, Data: b}}})
		}
		all["compare-swap"+kind] = func(ctx context.Context, _ []byte) error {
			_, err := r.CompareSwap32(ctx, 4, 0, 0)
			return err
		}
		all["atomic"+kind] = func(ctx context.Context, _ []byte) error {
			_, err := r.FetchAdd64(ctx, 0, 1)
			return err
		}
	}
	return ep, all
}

const matrixSize = 300_000

// together runs each operation on a goroutine and a buffer of its own, which is
// from Alloc if its name says so.
func (a *arena) together(all map[string]operation, run func(name string, op operation, buf []byte)) (wait func()) {
	var running sync.WaitGroup
	for name, op := range all {
		buf := make([]byte, matrixSize)
		if strings.HasSuffix(name, "alloc") {
			buf = a.Alloc(matrixSize, readWrite).Bytes()
		}
		running.Go(func() { run(name, op, buf) })
	}
	return running.Wait
}

func repeat(ctx context.Context, op operation, buf []byte) (err error) {
	for ; err == nil; time.Sleep(time.Millisecond) {
		err = cmp.Or(op(ctx, buf), ctx.Err())
	}
	return err
}

func streamOperations(ep *ucp.Endpoint) map[string]operation {
	return map[string]operation{
		"read":  func(_ context.Context, b []byte) error { _, err := ep.Stream().Read(b); return err },
		"write": func(_ context.Context, b []byte) error { _, err := ep.Stream().Write(b); return err },
	}
}

func holdings() [2]int {
	open, _ := os.ReadDir("/proc/self/fd")
	return [2]int{len(open), runtime.NumGoroutine()}
}

func TestMatrixKilled(t *testing.T) {
	eachTransport(t, func(t *testing.T, a *arena) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		v, next := a.newVictim(), a.newVictim()
		a.Alloc(8, readWrite) // the first opens tables that stay
		before := holdings()
		ep, all := a.operations(t, v)
		for name := range all {
			if strings.HasSuffix(name, "alloc") {
				before[0]++ // its buffer's descriptor
			}
		}
		untilFailure := func(name string, op operation, buf []byte) {
			assert.ErrorIs(t, repeat(ctx, op, buf), ucs.ErrPeerFailed, name)
		}
		wait, waitForStreams := a.together(all, untilFailure), a.together(streamOperations(ep), untilFailure)
		time.Sleep(20 * time.Millisecond)
		v.kill()
		wait()
		<-ep.Done()
		waitForStreams()
		require.ErrorIs(t, ep.Err(), ucs.ErrPeerFailed)
		if !a.mock { // whose subtests share the process
			require.NotErrorIs(t, ep.Err(), ucs.ErrTimeout, "on one host a death is seen, not waited for")
			require.Eventually(t, func() bool {
				now := holdings() // Eventually has goroutines, and tcp keeps its reactor
				return now[0] <= before[0]+1 && now[1] <= before[1]+3
			}, 10*time.Second, 10*time.Millisecond)
		}
		_, all = a.operations(t, next)
		require.NoError(t, all["get heap"](ctx, make([]byte, matrixSize)))
	})
}

func TestMatrixSilent(t *testing.T) {
	eachTransport(t, func(t *testing.T, a *arena) {
		v := a.newVictim()
		_, all := a.operations(t, v)
		v.silence()
		defer v.resume()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		all["connect"] = func(ctx context.Context, _ []byte) error {
			_, err := a.Worker.Connect(ctx, v.Address)
			return err
		}
		a.together(all, func(name string, op operation, buf []byte) {
			// An eager send needs nothing of the peer, nor does what shared memory serves.
			mayPass := slices.Contains([]string{"send", "send parts", "flush", "import"}, name) ||
				a.shared && !strings.HasPrefix(name, "send") && name != "connect"
			if err := op(ctx, buf); err != nil || !mayPass {
				assert.ErrorIs(t, err, ucs.ErrPeerFailed, name)
			}
		})()
	})
}

func TestMatrixDeadline(t *testing.T) {
	eachTransport(t, func(t *testing.T, a *arena) {
		v := a.newVictim()
		ep, all := a.operations(t, v)
		v.silence()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		returned := make(chan []byte, len(all))
		a.together(all, func(name string, op operation, buf []byte) {
			if err := repeat(ctx, op, buf); !errors.Is(err, ucs.ErrPeerFailed) {
				assert.ErrorIs(t, err, context.DeadlineExceeded, name)
			}
			for i := range buf {
				buf[i] = 0xee
			}
			returned <- buf
		})()
		v.resume()
		if err := ep.Flush(t.Context()); err != nil {
			require.ErrorIs(t, err, ucs.ErrPeerFailed)
		}
		close(returned)
		for buf := range returned {
			require.Equal(t, matrixSize, bytes.Count(buf, []byte{0xee}), "a buffer was written after its call")
		}
		_, all = a.operations(t, v)
		seen := make([]byte, matrixSize)
		for _, get := range []string{"get alloc", "get heap"} {
			require.NoError(t, all[get](t.Context(), seen))
			require.Equal(t, -1, bytes.IndexByte(seen, 0xee), "a buffer was read after its call")
		}
	})
}
