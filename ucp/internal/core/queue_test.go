package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/uct"
)

// burst is work that sends count messages with one id.
type burst struct {
	entry    core.Entry
	lane     *core.Lane
	id       uint8
	count    int
	noCredit bool
	posts    int
}

func (b *burst) Post(*core.Budget) error {
	b.posts++
	if b.noCredit {
		return core.ErrWait
	}
	for ; b.count > 0; b.count-- {
		if sent := b.lane.Send(b.id, nil, nil, 0); !sent {
			return uct.ErrBusy
		}
	}
	return nil
}

func (*burst) Posted(error) {}

func push(e *core.Endpoint, b *burst) *core.Queue {
	q := new(core.Queue)
	e.AddQueue(q, core.TwoSided)
	b.lane = e.Messages()
	q.Push(&b.entry, b)
	return q
}

func TestQueuesTakeTurnsOnAFullLane(t *testing.T) {
	h := coretest.New(t, nil)
	e, conn := h.Connect(t, core.NativeCaps)
	h.Do(func() {
		conn.Room = 0
		for id := range uint8(3) {
			push(e, &burst{id: id, count: 100})
		}
	})
	sent := map[uint8]int{}
	for range 30 {
		h.Do(func() { conn.Room = 1 })
		for _, p := range conn.Sent() {
			sent[p.ID]++
		}
	}
	require.Equal(t, map[uint8]int{0: 10, 1: 10, 2: 10}, sent)
}

func TestWorkThatWaitsForCreditCostsNothing(t *testing.T) {
	h := coretest.New(t, nil)
	e, conn := h.Connect(t, core.NativeCaps)
	waiting := &burst{id: 1, count: 1, noCredit: true}
	var q *core.Queue
	h.Do(func() {
		q = push(e, waiting)
		push(e, &burst{id: 2, count: 1})
	})
	require.Equal(t, []coretest.Packet{{ID: 2}}, conn.Sent())
	h.Do(func() {
		require.Equal(t, 1, waiting.posts)
		require.False(t, e.Scheduled())
		waiting.noCredit = false
		q.Resume()
	})
	require.Equal(t, []coretest.Packet{{ID: 1}}, conn.Sent())
}

func TestAPeerThatDoesNotReadCostsNothing(t *testing.T) {
	h := coretest.New(t, nil)
	e, conn := h.Connect(t, core.NativeCaps)
	stalled := &burst{id: 1, count: 3}
	h.Do(func() {
		conn.Room, conn.Stalls = 1, true
		push(e, stalled)
		for range 100_000 {
			h.Progress()
		}
		require.False(t, e.Scheduled())
		require.Less(t, stalled.posts, 20_000)
		conn.Room = 2
		conn.Waiter.Resume()
	})
	require.Len(t, conn.Sent(), 3)
}

func TestAFullMessageLaneStallsNoOneSidedWork(t *testing.T) {
	h := coretest.New(t, nil)
	e, conn := h.Connect(t, core.NativeCaps)
	h.Do(func() {
		conn.Room, conn.Stalls = 0, true
		push(e, &burst{id: 1, count: 1})
		var q core.Queue
		e.AddQueue(&q, core.OneSided)
		b := &burst{lane: e.Messages(), count: 1}
		q.Push(&b.entry, b)
		for range 100_000 {
			h.Progress()
		}
		require.GreaterOrEqual(t, b.posts, 100_000)
	})
}
