package ibmock_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// synctest.Wait returns only once the fabric's goroutine sleeps.
func TestDataMovesLateAndByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a, b := roce(t, verbs.RC)
		f.SetFaults(ibmock.Faults{Delay: time.Second})
		a.post(verbs.OpWrite, 0, 5)
		synctest.Wait()
		copy(a.data, "reuse")
		require.Zero(t, b.data[0])
		f.Drain() // orders the two lines above before the device's access
		time.Sleep(time.Second)
		synctest.Wait()
		require.Equal(t, "reuse", string(b.data[:5]))

		f.SetFaults(ibmock.Faults{})
		a.post(verbs.OpSend, 0, 5) // waits for a receive without spinning
		synctest.Wait()
	})
}

func TestTimeouts(t *testing.T) {
	for slow, want := range map[bool]time.Duration{false: 16 * time.Millisecond, true: 8 * 4096 << 18} {
		synctest.Test(t, func(t *testing.T) {
			f, d := owned(t, ibmock.NewFabric(ibmock.Options{RealTimeouts: slow})), ibmock.RoCEHost()
			peer := must(f.AddPeer(d))
			a, b := newEnd(t, must(f.AddHost(d)), verbs.RC, 3), newEnd(t, peer, verbs.RC, 3)
			join(a, b, nil)
			peer.Kill()
			a.post(verbs.OpWrite, 0, 1)
			time.Sleep(want - time.Nanosecond)
			require.False(t, a.poll())
			time.Sleep(time.Nanosecond)
			synctest.Wait()
			require.True(t, a.poll())
			require.Equal(t, verbs.RetryExceeded, a.polled[0].Status)
		})
	}
}

func TestRCHidesFaults(t *testing.T) {
	f, a, b := roce(t, verbs.RC)
	f.SetFaults(ibmock.Faults{Loss: 0.4, Duplicate: 0.3, Reorder: 0.3})
	lostReplies := 0
	f.Tap(func(p ibmock.Packet) {
		if p.Reply && p.Dropped != "" {
			lostReplies++
		}
	})
	for i := range 200 {
		want := bytes.Repeat([]byte{byte(i), 1, 2}, 1000)
		copy(a.data[8:], want)
		b.receive(8, len(want))
		a.post(verbs.OpSend, 8, len(want))
		a.post(verbs.OpFetchAdd, 0, 8)
		a.post(verbs.OpRead, 8192, 8+len(want))
		for _, e := range []*end{a, a, a, b} {
			require.Equal(t, verbs.Success, e.wait())
		}
		require.False(t, b.poll())
		require.EqualValues(t, i, binary.NativeEndian.Uint64(a.data))
		require.Equal(t, want, a.data[8200:][:len(want)])
	}
	f.Tap(nil)
	require.Positive(t, lostReplies)
}

func TestUDFaultsFollowTheSeed(t *testing.T) {
	arrivals := func(faults ibmock.Faults) (got []byte) {
		synctest.Test(t, func(t *testing.T) {
			f, a, b := roce(t, verbs.UD)
			f.SetFaults(faults)
			for i := range 400 {
				b.receive(64*i, 64)
			}
			for i := range 200 {
				a.data[i] = byte(i)
				a.post(verbs.OpSend, i, 1)
			}
			time.Sleep(time.Second)
			for b.poll() {
				got = append(got, b.data[b.polled[0].ID+verbs.GRHSize])
			}
		})
		return got
	}
	require.InDelta(t, 150, len(arrivals(ibmock.Faults{Loss: 0.25})), 25)
	require.InDelta(t, 250, len(arrivals(ibmock.Faults{Duplicate: 0.25})), 25)
	shuffled := arrivals(ibmock.Faults{Reorder: 0.25})
	require.False(t, slices.IsSorted(shuffled))
	require.Equal(t, arrivals(ibmock.Faults{}), slices.Sorted(slices.Values(shuffled)))
	all := ibmock.Faults{Loss: 0.2, Duplicate: 0.2, Reorder: 0.2}
	first := arrivals(all)
	require.Equal(t, first, arrivals(all))
}

func TestBrokenPaths(t *testing.T) {
	type scene struct {
		f    *ibmock.Fabric
		a, b *ibmock.Host
	}
	for _, c := range []struct {
		dropped string
		fault   func(scene) error
		edit    func(*verbs.QPAttr)
	}{
		{dropped: "the SL is blocked", fault: func(s scene) error { return s.b.BlockSLs(0) }},
		{dropped: "the source port is down", fault: func(s scene) error { return s.a.PortDown("mlx5_0", 1) }},
		{dropped: "the destination port is down", fault: func(s scene) error { return s.b.PortDown("mlx5_0", 1) }},
		{dropped: "the source GID is gone", fault: func(s scene) error { return s.a.RemoveGID("mlx5_0", 1, 3) }},
		{dropped: "no port has the address", fault: func(s scene) error { return s.b.RemoveGID("mlx5_0", 1, 3) }},
		{dropped: "total loss", fault: func(s scene) error { s.f.SetFaults(ibmock.Faults{Loss: 1}); return nil }},
		{dropped: "filter", fault: func(s scene) error { s.f.DropIf(func(p ibmock.Packet) bool { return p.Reply }); return nil }},
		{dropped: "wrong PSN", edit: func(attr *verbs.QPAttr) { attr.SendPSN = 9 }},
		{dropped: "wrong pkey", edit: func(attr *verbs.QPAttr) { attr.PKeyIndex = 1 }},
		{dropped: "no such QP", edit: func(attr *verbs.QPAttr) { attr.DestQP++ }},
	} {
		t.Run(c.dropped, func(t *testing.T) {
			d := ibmock.RoCEHost()
			d.Devices[0].Ports[0].PKeys = []ibmock.Hex{0xffff, 0x8001}
			f, ha, hb := twoHosts(t, d)
			a, b := newEnd(t, ha, verbs.RC, 3), newEnd(t, hb, verbs.RC, 3)
			join(a, b, c.edit)
			if c.fault != nil {
				require.NoError(t, c.fault(scene{f, ha, hb}))
			}
			var dropped string
			f.Tap(func(p ibmock.Packet) { dropped = p.Dropped })
			require.Equal(t, verbs.RetryExceeded, a.run(verbs.OpWrite, 8))
			require.Equal(t, c.dropped, dropped)
		})
	}
}

func TestPathMTUMismatch(t *testing.T) {
	_, ha, hb := twoHosts(t, ibmock.InfiniBandHost())
	a, b := newEnd(t, ha, verbs.RC, 0), newEnd(t, hb, verbs.RC, 0)
	join(a, b, func(attr *verbs.QPAttr) { attr.PathMTU, attr.Path.Global = verbs.MTU4096, false })
	require.Equal(t, verbs.Success, a.run(verbs.OpWrite, 1024))
	require.Equal(t, verbs.RemoteInvalidRequest, a.run(verbs.OpWrite, 1025))
	require.Equal(t, verbs.Event{Type: verbs.EventQPRequest, QP: b.qp.Number()}, <-b.events)
}

func TestTapAndIPv4Header(t *testing.T) {
	d := sample("dead-entry")
	f, ha, hb := twoHosts(t, d)
	a, b := newEnd(t, ha, verbs.UD, 5), newEnd(t, hb, verbs.UD, 5)
	join(a, b, func(attr *verbs.QPAttr) { attr.Path.SL, attr.Path.TrafficClass = 10, 106 })
	var seen ibmock.Packet
	f.Tap(func(p ibmock.Packet) { seen = p })
	stale := bytes.Repeat([]byte{0x66}, 20)
	copy(b.data, stale)
	b.receive(0, 64)
	require.Zero(t, a.run(verbs.OpSend, 0)|b.wait())
	require.Equal(t, stale, b.data[:20])
	seen.Payload = nil
	require.Equal(t, ibmock.Packet{
		From: ha, To: hb, Type: verbs.UD, Op: verbs.OpSend, SourceQP: a.qp.Number(), DestQP: b.qp.Number(), SL: 10, PKey: 0xffff,
		VLAN: 7, Priority: 2, SourceGID: b.attr.Path.GID, DestGID: a.attr.Path.GID, GIDType: verbs.RoCEv2, TrafficClass: 106,
	}, seen)
}

func TestForeignGIDsReceive(t *testing.T) {
	_, ha, hb := twoHosts(t, sample("hidden-foreign-gids"))
	a, b := newEnd(t, ha, verbs.UD, 11), newEnd(t, hb, verbs.UD, 11)
	foreign := must(b.device.QueryGID(1, 2))
	join(a, b, func(attr *verbs.QPAttr) { attr.Path.GID = foreign })
	b.receive(0, 64)
	require.Zero(t, a.run(verbs.OpSend, 1)|b.wait())
	require.Equal(t, foreign[:], b.data[24:40])
}

func TestAtomicsHoldWithinOneDevice(t *testing.T) {
	f, a, b := roce(t, verbs.RC)
	counter := word.At64(b.data)
	f.Tap(func(p ibmock.Packet) {
		if p.Reply {
			counter.Add(100)
		}
	})
	require.Zero(t, a.run(verbs.OpFetchAdd, 8))
	require.EqualValues(t, 1, counter.Load(), "the CPU's add is lost")

	for sameDevice, want := range map[bool]uint64{true: 2, false: 1} {
		f, from, to := twoHosts(t, ibmock.RoCEHost())
		shared := make([]byte, 8)
		f.Pause()
		for range 2 {
			a, b := newEnd(t, from, verbs.RC, 3), newEnd(t, to, verbs.RC, 3)
			b.register(shared)
			join(a, b, nil)
			a.post(verbs.OpFetchAdd, 0, 8)
			if !sameDevice {
				to = from
			}
		}
		f.Resume()
		f.Drain()
		require.Equal(t, want, word.At64(shared).Load())
	}
}

func TestLimitsAndLeaks(t *testing.T) {
	d := ibmock.RoCEHost()
	d.LockedMemory, d.Devices[0].Limits = 2*int64(os.Getpagesize()), ibmock.Limits{MaxCQ: 1, MaxSRQ: -1}
	f := ibmock.NewFabric(ibmock.Options{})
	dev := must(must(f.AddHost(d)).Open("mlx5_0", nil))
	buf := make([]byte, 1)
	register := func() (verbs.MR, error) { return dev.Register(buf, uint64(word.Address(buf)), 0) }
	must(dev.CreateCQ(1, nil)) // whose ring takes one of the pages
	_, err := dev.CreateCQ(1, nil)
	require.ErrorIs(t, err, syscall.ENOMEM)
	mr := must(register())
	_, err = register()
	require.ErrorIs(t, err, syscall.ENOMEM)
	require.NoError(t, mr.Close())
	must(register())
	_, err = dev.CreateSRQ(1)
	require.ErrorIs(t, err, syscall.EOPNOTSUPP)
	require.ErrorIs(t, dev.Close(), syscall.EBUSY)
	require.EqualError(t, f.Close(), "ibmock: leak on host 0: mlx5_0 is still open with 1 CQ, 1 MR")
}

func traffic(tb testing.TB, kind verbs.QPType) func() {
	tb.Helper()
	_, a, b := roce(tb, kind)
	return func() {
		b.receive(0, 128)
		if a.run(verbs.OpSend, 64)|b.wait() != verbs.Success {
			tb.Fatal("the send failed")
		}
	}
}

func TestDataPathDoesNotAllocate(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(1000, traffic(t, verbs.RC)))
	require.Zero(t, testing.AllocsPerRun(1000, traffic(t, verbs.UD)))
}

func BenchmarkSend(b *testing.B) {
	for send := traffic(b, verbs.RC); b.Loop(); {
		send()
	}
}
