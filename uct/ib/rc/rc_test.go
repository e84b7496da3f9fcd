package rc_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestConformance(t *testing.T) {
	narrow := ibmock.InfiniBandHost()
	narrow.Devices[0].CQESize = 64
	for _, c := range []struct {
		name    string
		host    ibmock.Description
		faults  ibmock.Faults
		environ []string
	}{
		{name: "RoCE", host: ibmock.RoCEHost()},
		{name: "InfiniBand, 64-byte completions", host: narrow},
		{name: "faults", host: ibmock.RoCEHost(), faults: ibmock.Faults{Loss: 0.2, Duplicate: 0.2, Reorder: 0.2}},
		{name: "tiny", host: ibmock.InfiniBandHost(), environ: []string{
			"UCX_IB_TX_QUEUE_LEN=16", "UCX_IB_RX_QUEUE_LEN=16", "UCX_IB_TX_MIN_INLINE=0", "UCX_IB_TX_INLINE_RESP=0",
			"UCX_RC_TX_CQ_LEN=64", "UCX_RC_TX_MAX_BUFS=4", "UCX_RC_SEG_SIZE=512", "UCX_RC_FC_WND_SIZE=3",
		}},
	} {
		t.Run(c.name, func(t *testing.T) { checkConformance(t, c.host, c.faults, c.environ...) })
	}
}

func checkConformance(t *testing.T, d ibmock.Description, faults ibmock.Faults, environ ...string) {
	load(t, environ...) // fails on a warning, such as for a misspelt name
	d.LockedMemory = 8 << 20
	gtest.Transport(t, func(t *testing.T) gtest.Pair {
		fabric, a, b := newHosts(t, d)
		fabric.SetFaults(faults)
		side := func(host *ibmock.Host) gtest.Side {
			return gtest.Side{Transport: ib.New(ib.Options{Provider: host}, adapter.Seal(protocol(t))), Config: gtest.Env(environ...)}
		}
		return gtest.Pair{A: side(a), B: side(b)}
	})
}

func TestCaps(t *testing.T) {
	d := ibmock.RoCEHost()
	r := newRigOn(t, d)
	caps := r.a.resource.Caps
	r.Equal("rc_verbs", r.a.resource.Name)
	r.True(caps.Network && caps.Paired && caps.UCXWire && caps.DeviceAtomics && caps.Transfer.Posted && caps.ZeroCopySend)
	r.Equal(uct.AtomicOps(0b100001), caps.Atomic64)
	r.Equal(8<<10, caps.Transfer.MaxCopy)
	r.True(caps.FaultSafe)

	d.Devices[0].Atomics = new(false)
	r = newRigOn(t, d)
	r.Zero(r.a.resource.Caps.Atomic64)
	a, b := r.connect()
	a.reaches(b)

	transport := ib.New(ib.Options{Provider: r.a.host}, rc.New())
	_, dropped := transport.Open(r.env("UCX_RC_FC_HARD_THRESH=0.6"))
	r.ErrorContains(dropped[0].Reason, "UCX_RC_VERBS_FC_SOFT_THRESH")

	d.Devices[0].Limits.MaxReadsIn = -1
	host, err := r.fabric.AddPeer(d)
	r.NoError(err)
	_, dropped = ib.New(ib.Options{Provider: host}, rc.New()).Open(r.env())
	r.ErrorIs(dropped[0].Reason, ucs.ErrUnsupported)
}

// tapped returns the packets that side a sends for a message and a put.
func (r *rig) tapped(to *side) (packets []ibmock.Packet) {
	a, b := r.a.connect(to)
	r.fabric.Tap(func(p ibmock.Packet) {
		if p.From == r.a.host {
			packets = append(packets, p)
		}
	})
	a.reaches(b)
	r.NoError(a.put(a.to(to.register(4096, readWrite), make([]byte, 4096))))
	r.fabric.Tap(nil)
	r.GreaterOrEqual(len(packets), 2)
	return packets
}

func TestPathSettingsReachTheWire(t *testing.T) {
	d := ibmock.RoCEHost()
	r := newRigOn(t, d, "UCX_IB_SL=1", "UCX_RC_SL=2", "UCX_"+strings.ToUpper(protocol(t).Name)+"_SL=3", "UCX_IB_TRAFFIC_CLASS=40", "UCX_IB_GID_INDEX=5")
	for _, p := range r.tapped(r.open(r.b.host, "UCX_IB_GID_INDEX=5", "UCX_RC_PATH_MTU=512")) {
		r.Equal(uint8(3), p.SL)
		r.Equal(uint8(40), p.TrafficClass)
		r.Equal(d.Devices[0].Ports[0].GIDs[5].GID, p.SourceGID.Addr())
	}
	r.Equal(verbs.MTU512, r.a.attr.PathMTU)

	d = ibmock.InfiniBandHost()
	d.Devices[0].Ports[0].PKeys = []ibmock.Hex{0xffff, 0x8005}
	r = newRigOn(t, d, "UCX_IB_SL=9", "UCX_IB_PKEY=0x5")
	for _, p := range r.tapped(r.b) {
		r.Equal(uint8(9), p.SL)
		r.Equal(uint16(0x8005), p.PKey)
	}
}

func TestRetriesOutlastThePeerTimeout(t *testing.T) {
	r := newRig(t)
	r.connect()
	attr := r.a.attr
	r.Equal([]uint8{6, 7, 13}, []uint8{attr.Retries, attr.RNRRetries, attr.RNRTimer})
	for r.peerTimeout = 10 * time.Millisecond; r.peerTimeout < time.Hour; r.peerTimeout *= 3 {
		s := r.open(r.a.host)
		s.connect(r.b)
		lastRetry := 6 * 4096 * time.Nanosecond << s.attr.Timeout
		r.GreaterOrEqual(lastRetry, min(r.peerTimeout, 51*time.Second))
		r.Less(lastRetry, min(2*r.peerTimeout, time.Minute))
	}

	r = newRig(t, "UCX_RC_TIMEOUT=70ms", "UCX_RC_VERBS_RETRY_COUNT=2")
	r.connect()
	r.Equal([]uint8{14, 2}, []uint8{r.a.attr.Timeout, r.a.attr.Retries})
}

func TestLockedMemory(t *testing.T) {
	d := ibmock.RoCEHost()
	const endpoints, buffers, sendRing, completionRing = 200, 2 << 20, 32 << 10, 512 << 10
	d.LockedMemory = buffers + endpoints*sendRing + completionRing
	r := newRigOn(t, d)
	for range endpoints {
		r.connect()
	}
	second := r.open(r.a.host) // which takes nothing yet
	_, err := second.NewEndpoint(&end{})
	r.ErrorIs(err, ucs.ErrLimit)
	r.NoError(r.a.Close())
	a, b := second.connect(r.b)
	a.reaches(b)
}

// counter is a handler that keeps nothing.
type counter struct{ messages int }

func (c *counter) Receive(uint8, []byte) { c.messages++ }
func (c *counter) Failed(err error)      { panic(fmt.Sprint("an endpoint failed: ", err)) }

func TestOperationsAllocateNothing(t *testing.T) {
	r := newRig(t, "UCX_IB_RX_QUEUE_LEN=512") // so that credit never runs out, even without an SRQ
	var heard counter
	a, b := r.a.newEnd(), &end{}
	var err error
	b.PairedEndpoint, err = r.b.NewEndpoint(&heard)
	r.NoError(err)
	r.NoError(a.Connect(r.b.Address(), b.Address()))
	r.NoError(b.Connect(r.a.Address(), a.Address()))
	b.side = r.b
	ready(a, b)

	local := r.a.register(4096, 0)
	staged := a.to(r.b.register(4096, readWrite), make([]byte, 4096))
	direct := uct.Transfer{Local: local.Data, LocalKey: local.Registration, Key: staged.Key, Address: staged.Address}
	message := uct.Message{Payload: local.Data, LocalKey: local.Registration}
	add := uct.Atomic{Size: 8, Key: staged.Key, Address: staged.Address}
	var c result
	must := func(_ bool, err error) {
		if err != nil {
			r.NoError(err)
		}
	}
	round := func() {
		c.count, heard.messages = 0, 0
		must(false, a.Send(1, nil, local.Data[:8], uct.More))
		must(false, a.Send(1, nil, local.Data, 0))
		must(a.PairedEndpoint.(uct.ZeroCopySender).SendZeroCopy(&message, &c))
		must(a.rma().Put(&staged, &c))
		must(a.rma().Put(&direct, &c))
		must(a.rma().Get(&staged, &c))
		must(a.rma().Get(&direct, &c))
		must(a.PairedEndpoint.(uct.AtomicEndpoint).Atomic(&add, &c))
		must(a.Flush(&c))
		for c.count < 7 || heard.messages < 3 {
			runtime.Gosched()
			r.a.Progress()
			r.b.Progress()
		}
	}
	for range 300 {
		round()
	}
	if allocations := testing.AllocsPerRun(200, round); !race.Enabled {
		r.Zero(allocations)
	}
	r.NoError(c.err)
}
