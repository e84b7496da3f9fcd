package mem_test

import (
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/ucp/internal/coretest"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func newRegistry(t *testing.T) (*mem.Registry, *mem.Leases, *coretest.Domain) {
	t.Helper()
	domain, leases := new(coretest.Domain), new(mem.Leases)
	g := mem.NewRegistry(mem.Config{
		Domains: mem.Domains{domain}, Timeout: 10 * time.Millisecond, Clock: ucs.SystemClock{}, Log: zap.NewNop(),
	})
	leases.Open(g, new(sync.Mutex))
	t.Cleanup(func() {
		require.NoError(t, g.Close())
		require.Zero(t, domain.Open.Load())
	})
	return g, leases, domain
}

func TestAnEndedLeaseReachesNothing(t *testing.T) {
	_, leases, _ := newRegistry(t)
	front, back := make([]byte, 2), make([]byte, 3)
	var l mem.Lease
	data := mem.Scattered([][]byte{front, nil, back})
	leases.Take(&l, &data, []byte("header"))
	require.NoError(t, l.Write(1, []byte("abcdefg")))
	require.Equal(t, "\x00abcd", string(front)+string(back))
	require.Equal(t, "ab", string(l.View(1, 2, new([]byte))))

	l.End()
	require.NoError(t, l.Write(0, []byte("later")))
	require.Equal(t, "\x00abcd", string(front)+string(back))
	require.Empty(t, l.Run(0, 5))
	require.Empty(t, l.AppendTo(nil, 0, 5))
	require.Empty(t, l.Header())
}

func TestNoRegionClosesUnderALease(t *testing.T) {
	buf := make([]byte, 300)
	for name, c := range map[string]struct {
		parts  [][]byte
		header []byte
		waits  bool
	}{
		"inside":        {parts: [][]byte{buf[120:130]}, waits: true},
		"straddling":    {parts: [][]byte{buf[:101]}, waits: true},
		"a later part":  {parts: [][]byte{buf[:10], buf[199:]}, waits: true},
		"the header":    {header: buf[100:101], waits: true},
		"on both sides": {parts: [][]byte{buf[:100], buf[200:], buf[150:150]}},
	} {
		t.Run(name, func(t *testing.T) {
			g, leases, domain := newRegistry(t)
			var l mem.Lease
			data := mem.Scattered(c.parts)
			leases.Take(&l, &data, c.header) // even before the region exists
			region, err := g.Register(buf[100:200], 0)
			require.NoError(t, err)
			if c.waits {
				require.ErrorIs(t, region.Close(), ucs.ErrTimeout)
				require.EqualValues(t, 1, domain.Open.Load())
				l.End()
			}
			require.NoError(t, region.Close())
			require.Zero(t, domain.Open.Load())
		})
	}
}

func TestAnExposureEndsWithItsLease(t *testing.T) {
	for _, endsFirst := range []bool{false, true} {
		_, leases, domain := newRegistry(t)
		var l mem.Lease
		leases.TakeContiguous(&l, make([]byte, 8))
		x := l.Expose([]uct.Domain{domain})
		x.Register()
		require.EqualValues(t, 1, domain.Open.Load())
		if endsFirst {
			l.End()
		}
		x.Registered()
		l.End()
		require.Zero(t, domain.Open.Load())
	}
}

func TestAPeerReachesOnlyWhatItHasTheRightTo(t *testing.T) {
	g, _, _ := newRegistry(t)
	region, err := g.Register([]byte("0123456789"), uct.RemoteRead)
	require.NoError(t, err)
	base := region.AddressOf(region.Bytes())
	target := func(address, length uint64, need uct.Access) []byte {
		g.BeginServing()
		defer g.EndServing()
		_, data := g.Target(address, length, need)
		return data
	}
	require.Equal(t, "89", string(target(base+8, 2, uct.RemoteRead)))
	require.Nil(t, target(base+8, 3, uct.RemoteRead))
	require.Nil(t, target(base+8, math.MaxUint64, uct.RemoteRead))
	require.Nil(t, target(base, 1, uct.RemoteWrite))
	require.NoError(t, region.Close())
	require.Nil(t, target(base, 1, uct.RemoteRead))
}
