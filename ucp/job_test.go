package ucp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct"
)

// rankOptions keeps to one RC and one UD, unless env says otherwise.
func rankOptions(env string) ucp.Options {
	return options(false, strings.Fields("UCX_TLS=rc_verbs,ud_verbs UCX_IB_RX_QUEUE_LEN=256 "+env)...)
}

func messageLane(t *testing.T, ep *ucp.Endpoint) string {
	t.Helper()
	plan, err := ep.ExplainSend(nil)
	require.NoError(t, err)
	return plan.Lanes[0]
}

func TestCredentialsPartPeers(t *testing.T) {
	f := gtest.NewFabric(t, ibmock.RoCEHost())
	for _, c := range []struct {
		a, b   string
		parted bool
	}{
		{"PMI_GNI_COOKIE=31337", "PMI_GNI_COOKIE=31338", true},
		{"SLINGSHOT_VNIS=1,31337", "SLINGSHOT_VNIS=3,4", true},
		{"PMI_GNI_COOKIE=31337", "SLINGSHOT_VNIS=31337", true},
		{"PMI_GNI_COOKIE=5 PMI_GNI_PTAG=1", "PMI_GNI_COOKIE=5 PMI_GNI_PTAG=2", false},
		{"SLINGSHOT_VNIS=1,2", "SLINGSHOT_VNIS=3,2", false},
		{"SLURM_JOB_ID=7 SLINGSHOT_VNIS=1", "SLURM_JOB_ID=8 SLINGSHOT_VNIS=2", true},
		{"SLURM_JOB_ID=7 SLINGSHOT_VNIS=1 PALS_LOCAL_RANKID=0 PALS_APID=7.0", "SLURM_JOB_ID=7 SLINGSHOT_VNIS=2 PALS_LOCAL_RANKID=0 PALS_APID=7.1", false},
		{"SLURM_JOB_ID=7 PMI_GNI_COOKIE=5", "SLURM_JOB_ID=7 PMI_GNI_COOKIE=6", false},
		{"SLURM_JOB_ID=7 SLINGSHOT_VNIS=1", "SLURM_JOB_ID=8", false},
		{"PMI_GNI_COOKIE=5", "", false},
		{"", "SLINGSHOT_VNIS=1", false},
		{"SLURM_LOCALID=0 SLURM_JOB_ID=1", "SLURM_LOCALID=0 SLURM_JOB_ID=2", false},
	} {
		a, b := f.NewNode(rankOptions(c.a)), f.NewNode(rankOptions(c.b))
		if _, err := a.Worker.Connect(t.Context(), b.Worker.Address()); c.parted {
			require.ErrorIs(t, err, ucs.ErrRejected, c)
			require.ErrorContains(t, err, "RDMA credentials share nothing")
			require.NotContains(t, err.Error(), "3133")
		} else {
			require.NoError(t, err, c)
		}
	}
}

func TestJunkInTheJobIsAWarning(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	o := rankOptions("LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 RANK=x")
	o.Logger = zap.New(core)
	qps := gtest.NewFabric(t, ibmock.RoCEHost()).NewNode(o).Context.Usage()[0]
	require.Equal(t, qps.Limit/4, qps.Share)
	require.Equal(t, 1, logs.Len())
	require.Contains(t, logs.All()[0].ContextMap()["error"], `RANK="x"`)
}

func smallDevice(t *testing.T, limits ibmock.Limits) *gtest.Fabric {
	t.Helper()
	host := ibmock.RoCEHost()
	host.Devices[0].Limits = limits
	return gtest.NewFabric(t, host)
}

func TestRCWhileTheShareAllows(t *testing.T) {
	const four, used = "LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 ", "queue pairs of mlx5_0: limit 12, share 3, used 3"
	for _, c := range []struct {
		env string
		rc  int
		why string
	}{
		{four, 2, used}, // UD has the third
		{four + "UCX_NUM_PPN=6", 1, "limit 12, share 2, used 2"},
		{four + "WORLD_SIZE=4", 2, used},
		{four + "WORLD_SIZE=5", 0, "share 3, used 1, but 4 endpoints are expected (the job's size; UCX_NUM_EPS overrides that)"},
		{four + "WORLD_SIZE=100 UCX_NUM_EPS=2", 2, used},
		{"UCX_NUM_EPS=13", 0, "13 endpoints are expected (UCX_NUM_EPS)"},
		{"UCX_NUM_PPN=3 UCX_TLS=all", 2, "limit 12, share 4, used 4"},
	} {
		for side, name := range []string{"initiator", "responder"} {
			t.Run(name+" "+c.env, func(t *testing.T) {
				f := smallDevice(t, ibmock.Limits{MaxQP: 12})
				short, other := f.NewNode(rankOptions(c.env)), f.NewNode(rankOptions(""))
				a, b := []*gtest.Node{short, other}[side], []*gtest.Node{other, short}[side]
				idle := short.Context.Usage()[0].Used
				var eps []*ucp.Endpoint
				for i := range c.rc {
					eps = append(eps, a.Connect(b))
					require.Contains(t, messageLane(t, eps[i]), "rc_")
				}
				ep := a.Connect(b)
				require.Contains(t, messageLane(t, ep), "ud_")
				err := a.Import(ep, b.Alloc(8, ucp.RemoteWrite)).Put(t.Context(), 0, []byte("12345678"))
				require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
				require.ErrorContains(t, err, c.why)

				for _, ep := range eps {
					require.NoError(t, ep.Close())
				}
				require.Eventually(t, func() bool { return short.Context.Usage()[0].Used == idle }, time.Minute, time.Millisecond)
			})
		}
	}
}

func TestRMAIsEmulatedOnceRCIsOut(t *testing.T) {
	f, o := smallDevice(t, ibmock.Limits{MaxCQ: 8}), rankOptions("UCX_NUM_PPN=8")
	o.AllowEmulation = true
	a, b := f.NewNode(o), f.NewNode(o)
	mem := b.Alloc(8, ucp.RemoteWrite)
	remote := a.Import(a.Connect(b), mem)
	require.NoError(t, remote.Put(t.Context(), 0, []byte("12345678")))
	require.EqualValues(t, 1, a.Worker.Stats().Emulated.Ops)

	plan, err := remote.Explain(ucp.OpPut, make([]byte, 8))
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(plan.RuledOut), "completion queues of mlx5_0: limit 8, share 1, used 1")
}

func TestWithoutAFallbackOnlyTheShareCounts(t *testing.T) {
	f := smallDevice(t, ibmock.Limits{MaxQP: 8})
	a := f.NewNode(rankOptions("UCX_TLS=rc_v UCX_NUM_EPS=100 UCX_NUM_PPN=4"))
	b := f.NewNode(rankOptions("UCX_NUM_EPS=100"))
	require.Contains(t, messageLane(t, a.Connect(b)), "rc_")
	_, err := a.Worker.Connect(t.Context(), b.Worker.Address())
	require.ErrorIs(t, err, ucs.ErrLimit)
	require.ErrorContains(t, err, "limit 8, share 2, used 2")
}

func TestRanksSpreadOverTheNearestDevices(t *testing.T) {
	host := ibmock.Description{Format: 1}
	for i := range 4 {
		d := ibmock.InfiniBandHost().Devices[0]
		d.Name, d.NUMANode = fmt.Sprint("mlx5_", i), new(i/2)
		for range i {
			d.Ports[0].GIDs[0].GID = d.Ports[0].GIDs[0].GID.Next()
		}
		host.Devices = append(host.Devices, d)
	}
	f := gtest.NewFabric(t, host)
	peer := f.NewNode(rankOptions(""))
	for _, c := range []struct {
		distance map[int]int
		ranks    []int
		want     string
	}{
		{map[int]int{0: 10, 1: 10}, []int{1, 2, 3, 4}, "1230"},
		{map[int]int{0: 20, 1: 10}, []int{4, 5}, "23"}, // dealt to the sockets in blocks
		{map[int]int{0: 10, 1: 20}, []int{0, 2}, "01"}, // and in turns
	} {
		for i, rank := range c.ranks {
			o := rankOptions("")
			o.Job = &job.Job{LocalRank: &rank, CPUs: job.CPUs{Distance: c.distance}}
			n, device := f.NewNode(o), "mlx5_"+c.want[i:i+1]
			require.Equal(t, "rc_verbs/"+device+":1", messageLane(t, n.Connect(peer)))
			peer.Connect(n)
			for _, u := range n.Context.Usage() {
				require.Equal(t, u.Device == device, u.Used > 1, "only the chosen one has more than UD's: %v", u)
			}
		}
	}
}

func TestCrowdedRanksDoNotSpin(t *testing.T) {
	f := gtest.NewFabric(t, ibmock.RoCEHost())
	for _, c := range []struct {
		ranks int
		env   string
		spins bool
	}{{4, "", true}, {5, "", false}, {5, "UCX_NUM_PPN=4", true}, {1, "UCX_NUM_PPN=5", false}} {
		o := rankOptions("UCX_TLS=ud_verbs " + c.env)
		o.Job = &job.Job{RanksOnNode: &c.ranks, CPUs: job.CPUs{Allowed: []int{2}, Shared: 4}}
		counter := newPollCounter(f)
		o.Transports = []uct.Transport{counter}
		n := gtest.NewNode(t, o)
		polls := <-counter.beforeSleep
		require.Equal(t, c.spins, polls >= firstSpin, "%d polls with %v", polls, c)

		ep := n.Connect(f.NewNode(rankOptions("UCX_NUM_PPN=10000")))
		require.NoError(t, ep.SendTag(t.Context(), 1, []byte("awake")))
		require.NoError(t, ep.Flush(t.Context()))
	}
}

func TestAListenersEndpointKnowsWhyRCIsOut(t *testing.T) {
	f := smallDevice(t, ibmock.Limits{MaxQP: 4})
	client, server := f.NewNode(rankOptions("UCX_NUM_PPN=4")), f.NewNode(rankOptions(""))
	listener, err := server.Worker.Listen("127.0.0.1:0")
	require.NoError(t, err)
	_, err = client.Worker.Dial(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	ep, err := listener.Accept(t.Context())
	require.NoError(t, err)
	err = server.Import(ep, client.Alloc(8, ucp.RemoteRead)).Get(t.Context(), 0, make([]byte, 8))
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.ErrorContains(t, err, "limit 4, share 1, used 1")
}

func TestOthersMayHaveUsedTheDeviceUp(t *testing.T) {
	n := smallDevice(t, ibmock.Limits{MaxQP: 1}).NewNode(rankOptions(""))
	o := rankOptions("")
	o.Transports = []uct.Transport{ucp.RDMATransport(n.Host)}
	inventory, err := ucp.Survey(o)
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(inventory.Dropped), "queue pairs of mlx5_0: limit 1, share 1, used 0")
	require.Zero(t, inventory.Usage[1].Used, "the completion queue was given back")
}
