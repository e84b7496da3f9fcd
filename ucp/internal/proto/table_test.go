package proto

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct"
)

func adapter(register time.Duration) *uct.Caps {
	return &uct.Caps{
		Network: true, DeviceAtomics: true, Atomic64: 1 << uct.AtomicAdd,
		RMA:      uct.Cost{Latency: time.Microsecond, Bandwidth: 10e9},
		Transfer: uct.TransferCaps{Max: 1 << 30, NeedsKey: true, MaxCopy: 1 << 20, Register: uct.Cost{Overhead: register}},
	}
}

func TestStagingEndsAtItsCostOrAtTheRule(t *testing.T) {
	for register, last := range map[time.Duration]int{time.Second: MaxStaged, 100 * time.Nanosecond: 1000} {
		r := Route{ZeroCopyFrom: Auto, Lanes: []Lane{{Name: "rc", Caps: adapter(register)}}}
		table := r.Select(Query{})
		require.Equal(t, Staged, table.Find(last-1).Protocol)
		require.Equal(t, Registered, table.Find(last+1).Protocol)
		require.Equal(t, Registered, table.Find(1<<40).Protocol)
		_, always := r.Select(Query{Registered: true}).Always(ZeroCopy)
		require.True(t, always)
	}
}

func TestLargeTransfersAreStriped(t *testing.T) {
	r := Route{MinStripe: 8192, Lanes: []Lane{{Name: "a", Caps: adapter(0)}, {}, {Name: "b", Caps: adapter(0)}}}
	q := Query{Registered: true}
	require.Equal(t, []int{0}, r.Select(q).Find(16383).Lanes)
	require.Equal(t, []int{0, 2}, r.Select(q).Find(16384).Lanes)
	require.Equal(t, []string{"b (zero-copy): estimated to be slower", "a+b (zero-copy): starts at 16384 bytes"},
		r.RuledOut(q, 8, r.Select(q).Find(8)))
}

func TestEmulationIsOnlyALastResort(t *testing.T) {
	slow := &uct.Caps{Mapped: true, RMA: uct.Cost{Latency: time.Hour}}
	r := Route{Emulation: true, Lanes: []Lane{{Name: "slow", Caps: slow}}}
	require.Equal(t, Mapped, r.Select(Query{}).Find(1).Protocol)
	r.Lanes[0].NoKey = errors.New("denied")
	require.Equal(t, Emulated, r.Select(Query{}).Find(1).Protocol)
	r.Emulation = false
	require.Nil(t, r.Select(Query{}).Find(1))
	require.Equal(t, []string{"slow: denied"}, r.RuledOut(Query{}, 1, nil))
}

func TestAtomicsKeepToTheirDomain(t *testing.T) {
	r := Route{Lanes: []Lane{
		{Name: "shm", Caps: &uct.Caps{Mapped: true}},
		{Name: "other", Caps: adapter(0)},
		{Name: "own", Caps: adapter(0), AtomicDevice: true},
	}}
	add := Query{AtomicSize: 8, Atomic: uct.AtomicAdd}
	require.Equal(t, []int{0}, r.Select(add).Find(8).Lanes)
	r.DeviceAtomics = true
	require.Equal(t, []int{2}, r.Select(add).Find(8).Lanes)
	require.Nil(t, r.Select(Query{AtomicSize: 4, Atomic: uct.AtomicAdd}).Find(4))
	r.DeviceAtomics, r.Lanes = false, r.Lanes[1:]
	require.Nil(t, r.Select(add).Find(8))
}
