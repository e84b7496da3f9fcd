package mlx5_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
	"github.com/ucxgo/ucxgo/uct/ib/internal/verbstest"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/direct"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5/internal/selfcheck"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
	"github.com/ucxgo/ucxgo/uct/ib/ud"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// altered is a provider whose devices pass through a function.
type altered struct {
	verbs.Provider
	alter func(verbs.Device) (verbs.Device, error)
}

func (a altered) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	d, err := a.Provider.Open(name, onEvent)
	if err != nil {
		return nil, err
	}
	return a.alter(d)
}

// onRings is a device whose queues are ours.
type onRings struct {
	verbs.Device
	queues verbs.Queues
}

func (d onRings) CreateCQ(n int, notify func()) (verbs.CQ, error) {
	return d.queues.CreateCQ(n, notify)
}
func (d onRings) CreateSRQ(n int) (verbs.SRQ, error)           { return d.queues.CreateSRQ(n) }
func (d onRings) CreateQP(init verbs.QPInit) (verbs.QP, error) { return d.queues.CreateQP(init) }
func (d onRings) CreateAH(attr verbs.AHAttr) (verbs.AH, error) { return d.queues.CreateAH(attr) }

func TestVerbs(t *testing.T) {
	verbstest.Run(t, func(t *testing.T) verbstest.Pair {
		fabric := gtest.NewFabric(t, ibmock.RoCEHost())
		side := func() verbstest.Side {
			provider := altered{fabric.NewHost(), func(d verbs.Device) (verbs.Device, error) {
				queues, err := direct.New(d.(mlx5dv.Direct))
				return onRings{d, queues}, err
			}}
			return verbstest.Side{Provider: provider, Device: "mlx5_0", GIDs: []int{3, 0, 5}}
		}
		return verbstest.Pair{A: side(), B: side()}
	})
}

// quirks is an mlx5 device with other answers.
type quirks struct {
	verbs.Device
	mlx5dv.Direct
	noLibrary, noMask error
	sendStride        int
	mask              uint16
}

func (q quirks) AdaptiveSLs(int) (uint16, error) { return q.mask, q.noMask }

func (q quirks) LockedMemoryLimit() uint64 {
	return q.Device.(interface{ LockedMemoryLimit() uint64 }).LockedMemoryLimit()
}

func (q quirks) OpenRings() (verbs.Queues, error) {
	if q.noLibrary != nil {
		return nil, q.noLibrary
	}
	return q.Direct.OpenRings()
}

func (q quirks) QPRings(qp verbs.QP) (mlx5dv.QPRings, error) {
	rings, err := q.Direct.QPRings(qp)
	if q.sendStride != 0 {
		rings.Send.Stride = q.sendStride
	}
	return rings, err
}

// open returns the views of the protocols that run, and why the others do not.
func (q quirks) open(t *testing.T, host ibmock.Description, environ ...string) (map[string]*adapter.View, []uct.Dropped) {
	views := map[string]*adapter.View{}
	protocols := []ib.Protocol{mlx5.RC(), rc.New(), mlx5.UD(), ud.New()}
	for i, sealed := range protocols {
		p := adapter.Unseal(sealed)
		caps := p.Caps
		p.Caps = func(v *adapter.View) (uct.Caps, error) {
			described, err := caps(v)
			if err == nil {
				views[p.Name] = v
			}
			return described, err
		}
		protocols[i] = adapter.Seal(p)
	}
	transport := ib.New(ib.Options{Provider: altered{gtest.NewFabric(t, host).NewHost(), func(d verbs.Device) (verbs.Device, error) {
		q.Device, q.Direct = d, d.(mlx5dv.Direct)
		return q, nil
	}}}, protocols...)
	cfg, err := config.Load(config.Options{Environ: append([]string{}, environ...), Files: []string{}}, transport.Settings()...)
	require.NoError(t, err)
	require.Empty(t, cfg.Warnings())
	resources, dropped := transport.Open(uct.Env{Config: cfg, Log: zap.NewNop(), Excluded: func(string, string) error { return nil }})
	require.NotEmpty(t, resources)
	t.Cleanup(func() { assert.NoError(t, resources[0].Domain.Close()) })
	return views, dropped
}

func requireOnlyVerbs(t *testing.T, views map[string]*adapter.View, dropped []uct.Dropped, why string) {
	t.Helper()
	require.Len(t, views, 2)
	require.Len(t, dropped, 2)
	for _, d := range dropped {
		require.Contains(t, d.Name, "_mlx5")
		require.ErrorIs(t, d.Reason, ucs.ErrUnsupported)
		require.ErrorContains(t, d.Reason, why)
	}
}

func TestFallback(t *testing.T) {
	for why, q := range map[string]quirks{
		"verbs transports: libmlx5.so.1 is missing": {noLibrary: errors.New("libmlx5.so.1 is missing")},
		"with a stride of 128":                      {sendStride: 128},
	} {
		views, dropped := q.open(t, ibmock.RoCEHost())
		requireOnlyVerbs(t, views, dropped, why)
	}
}

// Otherwise they would lock one doorbell register with two locks.
func TestProtocolsShareTheirQueues(t *testing.T) {
	views, dropped := quirks{}.open(t, ibmock.RoCEHost())
	require.Empty(t, dropped)
	require.Same(t, views["rc_mlx5"].Queues, views["ud_mlx5"].Queues)
}

func TestSLChoice(t *testing.T) {
	known, unknown := quirks{mask: 0b1001_0011}, quirks{noMask: errors.New("no DEVX")}
	for _, c := range []struct {
		device  quirks
		sl, ar  string
		want    uint8
		refusal string
	}{
		{device: quirks{mask: 4}, sl: "auto", ar: "auto"},
		{device: quirks{mask: 12}, sl: "auto", ar: "yes", want: 2},
		{device: quirks{mask: 12}, sl: "auto", ar: "try", want: 2},
		{device: quirks{}, sl: "auto", ar: "try"},
		{device: quirks{}, sl: "auto", ar: "yes", refusal: "no SL with adaptive"},
		{device: quirks{mask: 0xffff}, sl: "auto", ar: "no", refusal: "no SL without adaptive"},
		{device: known, sl: "auto", ar: "no", want: 2},
		{device: known, sl: "7", ar: "yes", want: 7},
		{device: known, sl: "7", ar: "no", refusal: "0x0093"},
		{device: known, sl: "5", ar: "yes", refusal: "0x0093"},
		{device: known, sl: "5", ar: "try", want: 5},
		{device: unknown, sl: "5", ar: "auto", want: 5},
		{device: unknown, sl: "auto", ar: "try"},
		{device: unknown, sl: "auto", ar: "yes", refusal: "no DEVX"},
		{device: unknown, sl: "auto", ar: "no", refusal: "no DEVX"},
	} {
		environ := []string{"UCX_IB_SL=" + c.sl, "UCX_IB_AR_ENABLE=" + c.ar}
		t.Run(strings.Join(environ, " "), func(t *testing.T) {
			views, dropped := c.device.open(t, ibmock.InfiniBandHost(), environ...)
			if c.refusal != "" {
				requireOnlyVerbs(t, views, dropped, c.refusal)
				return
			}
			require.Empty(t, dropped)
			require.Equal(t, []uint8{c.want, c.want}, []uint8{views["rc_mlx5"].SL, views["ud_mlx5"].SL})
		})
	}

	views, _ := quirks{mask: 4}.open(t, ibmock.InfiniBandHost(), "UCX_RC_AR_ENABLE=y")
	require.Equal(t, []uint8{2, 0, 0}, []uint8{views["rc_mlx5"].SL, views["rc_verbs"].SL, views["ud_mlx5"].SL})
	views, _ = quirks{mask: 4}.open(t, ibmock.RoCEHost(), "UCX_IB_AR_ENABLE=y")
	require.Zero(t, views["rc_mlx5"].SL, "RoCE has no such SLs")
}

func TestSelfCheck(t *testing.T) {
	for defect, why := range map[string]string{
		ibmock.RingsShortReply:  "a self-check that verbs passes: RC: a read of 24 bytes: byte 23",
		ibmock.RingsAtomicOrder: "a self-check that verbs passes: RC: a fetch-add of 8 bytes",
	} {
		for _, host := range []ibmock.Description{ibmock.RoCEHost(), ibmock.InfiniBandHost()} {
			host.Devices[0].Rings = defect
			views, dropped := quirks{}.open(t, host)
			requireOnlyVerbs(t, views, dropped, why)
		}
	}
}

func TestSelfCheckPasses(t *testing.T) {
	for _, host := range []ibmock.Description{ibmock.RoCEHost(), ibmock.InfiniBandHost()} {
		for _, atomics := range []bool{true, false} {
			host.Devices[0].Atomics = &atomics
			views, _ := quirks{}.open(t, host)
			for _, name := range []string{"rc_mlx5", "rc_verbs"} {
				require.NoError(t, selfcheck.Run(views[name], views[name].Queues), name)
			}
		}
	}
}

func TestRingsStayIfVerbsFailsToo(t *testing.T) {
	host := ibmock.InfiniBandHost()
	host.Devices[0].Ports[0].BlockedSLs = []int{0}
	views, dropped := quirks{}.open(t, host)
	require.Empty(t, dropped)
	require.ErrorContains(t, selfcheck.Run(views["rc_mlx5"], views["rc_mlx5"].Queues), "retry exceeded")
}

func TestReceiveQueuesGrowWithTheLimitOnLockedMemory(t *testing.T) {
	const size = 8256
	for limit, want := range map[int64]int{0: 128, 8 << 20: 128, 1 << 30: 256, 1 << 40: 1024} {
		host := ibmock.RoCEHost()
		host.LockedMemory = limit
		views, _ := quirks{}.open(t, host, "UCX_UD_RX_QUEUE_LEN=20")
		require.Equal(t, want, views["rc_mlx5"].Allowance(adapter.Unseal(mlx5.RC()).Settings, size, 1).Receives())
		require.Equal(t, 20, views["ud_mlx5"].Allowance(adapter.Unseal(mlx5.UD()).Settings, size, 1).Receives())
	}
}
