package pathtest_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

var mishaps = flag.Int("mishaps", 10, "how many mishaps each run of TestTrafficOutlastsMishaps has")

// traffic is what one side does meanwhile. Each method is one step, which checks its own result.
type traffic struct {
	*twoHosts
	side   int
	random *rand.Rand
	step   uint64
	own    []byte
	remote *ucp.Remote
	// The atomics that have succeeded, and those whose outcome is unknown.
	applied, unknown uint64
}

const trafficSize = 300 << 10

func numbered(step uint64, size int) []byte {
	return bytes.Repeat(binary.LittleEndian.AppendUint64(nil, step), size/8+1)
}

func sizeOf(step uint64) int {
	return []int{0, 100, 3000, 8000, 0, 40 << 10, 0, trafficSize - 8}[step*step%11%8]
}

// send takes every other payload from a Memory, which an adapter reads itself.
func (x *traffic) send() error {
	data := numbered(x.step, sizeOf(x.step))
	if x.step%2 == 0 {
		data = x.own[:copy(x.own, data)]
	}
	return x.eps[x.side].SendTag(x.ctx, 5, data)
}

func (x *traffic) putAndGet() error {
	data := numbered(x.step, x.random.IntN(trafficSize-8))
	if err := x.remote.Put(x.ctx, 0, data); err != nil {
		return err
	}
	return x.expect(data)
}

func (x *traffic) expect(want []byte) error {
	got := make([]byte, len(want))
	if err := x.remote.Get(x.ctx, 0, got); err != nil {
		return err
	}
	if !bytes.Equal(want, got) {
		return fmt.Errorf("step %d has read other bytes than it has put", x.step)
	}
	return nil
}

// postBehindFences overwrites one word again and again, and the last must stay.
func (x *traffic) postBehindFences() error {
	var last []byte
	for i := range uint64(8) {
		last = numbered(x.step<<8|i, 0)
		if err := x.remote.PostPut(x.ctx, 0, last); err != nil {
			return err
		}
		x.eps[x.side].Fence()
	}
	return x.expect(last)
}

func (x *traffic) batch() error {
	data := numbered(x.step, 63*8)
	var blocks []ucp.Block
	for at := 0; at < len(data); at += 8 {
		blocks = append(blocks, ucp.Block{Remote: x.remote, Offset: uint64(at), Data: data[at : at+8]})
	}
	if err := x.eps[x.side].PutBatch(x.ctx, ucp.Batch{Blocks: blocks}); err != nil {
		return err
	}
	return x.expect(data)
}

func (x *traffic) count() error {
	old, err := x.remote.FetchAdd64(x.ctx, 0, 1)
	switch {
	case errors.Is(err, ucs.ErrOutcomeUnknown):
		x.unknown++
	case err != nil:
		return err
	case old < x.applied || old > x.applied+x.unknown:
		return fmt.Errorf("the counter is %d after %d atomics, and %d that may have been applied", old, x.applied, x.unknown)
	default:
		x.applied, x.unknown = old+1, 0
	}
	return nil
}

// receiveAll checks that the messages of send come once and in order, until one with another tag.
func (h *twoHosts) receiveAll(side int) (count uint64) {
	buf := h.nodes[side].Alloc(trafficSize, readWrite).Bytes()
	for ; ; count++ {
		info, err := h.nodes[side].Worker.RecvTag(h.ctx, 4, ^uint64(1), buf)
		if err != nil {
			h.t.Error(err)
			return count
		}
		if info.Tag == 4 || !assert.True(h.t, bytes.Equal(numbered(count, sizeOf(count)), buf[:info.Length]), "message %d", count) {
			return count
		}
	}
}

// mishap does one thing that costs the endpoint its lanes.
func (h *twoHosts) mishap(random *rand.Rand) {
	side, rail := random.IntN(2), random.IntN(2)
	outage := time.Duration(random.IntN(150)) * time.Millisecond
	mem, remote := h.region(side, trafficSize)
	defer func() { require.NoError(h.t, errors.Join(remote.Close(), mem.Close())) }()
	switch random.IntN(5) {
	case 0:
		h.setPort(side, rail, false)
		time.Sleep(outage)
		h.setPort(side, rail, true)
	case 1:
		h.cut.Store(1 << rail)
		time.Sleep(outage)
		h.cut.Store(0)
	case 2:
		h.cut.Store(3)
		time.Sleep(outage)
		h.cut.Store(0)
	case 3:
		require.NoError(h.t, mem.Close())
		require.ErrorIs(h.t, remote.Get(h.ctx, 0, make([]byte, 8)), ucs.ErrRevoked)
	case 4:
		ctx, cancel := context.WithTimeout(h.ctx, time.Millisecond)
		defer cancel()
		h.fabric.Pause()
		err := remote.Get(ctx, 0, make([]byte, 8))
		h.fabric.Resume()
		require.True(h.t, err == nil || errors.Is(err, context.DeadlineExceeded), "%v", err) // nil over tcp
	}
}

func TestTrafficOutlastsMishaps(t *testing.T) {
	t.Parallel()
	for name, env := range map[string]string{"with tcp": "UCX_TLS=rc,tcp", "verbs": "UCX_TLS=rc_v", "UD": "UCX_TLS=ud,tcp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seed := rand.Uint64()
			t.Log("seed", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			h := newTwoHosts(t, 2, random.IntN(2) == 0, ucp.Options{AllowEmulation: true}, env, "UCX_ZCOPY_THRESH=2048")
			var running sync.WaitGroup
			var over atomic.Bool
			defer running.Wait()
			defer over.Store(true)
			for side := range 2 {
				h.startTraffic(side, seed, &running, &over)
			}
			for range *mishaps {
				h.mishap(random)
			}
			t.Log("repairs", h.eps[0].Stats().Repairs)
		})
	}
}

func (h *twoHosts) startTraffic(side int, seed uint64, running *sync.WaitGroup, over *atomic.Bool) {
	received := make(chan uint64, 1)
	running.Go(func() { received <- h.receiveAll(1 - side) })
	for i, step := range []func(*traffic) error{
		(*traffic).send, (*traffic).putAndGet, (*traffic).postBehindFences, (*traffic).batch, (*traffic).count,
	} {
		x := &traffic{twoHosts: h, side: side, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		x.own = h.nodes[side].Alloc(trafficSize, 0).Bytes()
		_, x.remote = h.region(side, trafficSize)
		running.Go(func() {
			for ; !over.Load() && assert.NoError(h.t, step(x), "side %d, kind %d", side, i); x.step++ {
				time.Sleep(time.Millisecond)
			}
			if i == 0 && assert.NoError(h.t, h.eps[side].SendTag(h.ctx, 4, nil)) {
				assert.Equal(h.t, x.step, <-received)
			}
		})
	}
}
