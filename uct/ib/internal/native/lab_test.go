//go:build rdmalab

package native

import (
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ip changes the network, so it refuses to run outside the lab.
func ip(t *testing.T, commands ...string) {
	require.Equal(t, "rdma-lab", must(os.Hostname()), "run this with make test-rdma")
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n"))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestLabLinksAndRoutes(t *testing.T) {
	ip(t, "link add link lab0 name tagged up type vlan id 300", "address add 198.51.100.1/24 dev tagged",
		"route add 203.0.113.0/25 via 198.51.100.9 table 7",
		"route add 203.0.113.128/26 nexthop via 192.0.2.9 dev lab1 nexthop via 198.51.100.9 dev tagged")
	defer ip(t, "link del tagged")
	tagged := netdevNamed(t, "tagged")
	require.Equal(t, 300, tagged.VLAN)
	require.Contains(t, tagged.Addresses, netip.MustParsePrefix("198.51.100.1/24"))
	requireRoutes(t, "tagged", map[string]bool{
		"198.51.100.7": true, "203.0.113.1": true, "203.0.113.129": true, "203.0.113.200": false, "192.0.2.77": false,
		"192.0.2.2": true, // this host's own, on another link
	})
	requireRoutes(t, "lab0", map[string]bool{"192.0.2.2": true, "2001:db8::2": true, "203.0.113.129": false, "2001:db8:1::2": false})
}

func TestLabEventsAndClose(t *testing.T) {
	defer goleak.VerifyNone(t)
	require.Equal(t, []string{"rxe0", "rxe1"}, must(New().Devices()))
	_, err := New().Open("absent", nil)
	require.ErrorIs(t, err, syscall.ENODEV)
	require.NoError(t, must(New().Open("rxe0", nil)).Close()) // the netpoller's descriptors stay
	descriptors := len(must(os.ReadDir("/proc/self/fd")))

	events := make(chan verbs.Event, 64)
	d := must(New().Open("rxe0", func(e verbs.Event) { events <- e }))
	require.Equal(t, "rxe", must(d.Query()).Driver)
	require.Equal(t, verbs.RoCEv2, must(d.QueryGIDType(1, 1)))
	_, err = d.QueryGIDType(1, 1000)
	require.ErrorIs(t, err, syscall.ENODATA)
	require.Equal(t, uint16(0xffff), must(d.QueryPKey(1, 0)))

	ip(t, "address add 198.51.100.1/24 dev lab0", "address del 198.51.100.1/24 dev lab0")
	require.Equal(t, verbs.Event{Type: verbs.EventGIDChange, Port: 1}, <-events)
	require.Eventually(t, func() bool {
		for _, thread := range must(filepath.Glob("/proc/self/task/*/wchan")) {
			if at, _ := os.ReadFile(thread); strings.Contains(string(at), "uverbs") {
				return false
			}
		}
		return true
	}, 5*time.Second, 10*time.Millisecond, "a thread is blocked on events")

	q := must(d.CreateCQ(1, nil))
	require.ErrorIs(t, d.Close(), syscall.EBUSY)
	require.NoError(t, q.Close())
	require.NoError(t, d.Close())
	require.NoError(t, d.Close())
	_, err = d.QueryPort(1)
	require.ErrorIs(t, err, ucs.ErrClosed)
	require.Len(t, must(os.ReadDir("/proc/self/fd")), descriptors)
}

// disturb repeats work while the runtime's signals arrive and its stacks move.
func disturb(t *testing.T, work func()) {
	t.Helper()
	require.NoError(t, pprof.StartCPUProfile(io.Discard))
	defer pprof.StopCPUProfile()
	collected := make(chan struct{})
	go func() {
		defer close(collected)
		for range 20 {
			runtime.GC()
			runtime.Stack(make([]byte, 1<<16), true)
		}
	}()
	for {
		work()
		select {
		case <-collected:
			return
		default:
		}
	}
}

func TestLabDataPathCost(t *testing.T) {
	const batch, slot = 4, 64
	d := must(New().Open("rxe0", nil))
	notified := make(chan struct{}, 1)
	completions := must(d.CreateCQ(64, func() { notified <- struct{}{} }))
	q := must(d.CreateQP(verbs.QPInit{
		Type: verbs.UD, SendCQ: completions, RecvCQ: completions, QPLimits: verbs.QPLimits{Sends: 16, Receives: 16, Inline: 16},
	})).(*qp)
	attr := verbs.QPAttr{Port: 1, QKey: 7}
	for i, mask := range []verbs.QPMask{verbs.AttrPKeyIndex | verbs.AttrPort | verbs.AttrQKey, 0, verbs.AttrSendPSN} {
		attr.State = verbs.StateInit + verbs.QPState(i)
		require.NoError(t, q.Modify(&attr, mask|verbs.AttrState))
	}
	self := must(d.CreateAH(verbs.AHAttr{Port: 1, Global: true, GID: must(d.QueryGID(1, 1)), GIDIndex: 1, HopLimit: 1}))
	buf := must(syscall.Mmap(-1, 0, batch*slot, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE))
	region := must(d.Register(buf, 0, verbs.LocalWrite))

	receives, done := make([]verbs.RecvRequest, batch), make([]verbs.Completion, 2*batch)
	for i := range receives {
		receives[i].Local = verbs.Segment{Data: buf[i*slot:][:slot], Address: uint64(i * slot), Key: region.LKey()}
	}
	var calls int64 // into the library, by the latest round
	round := func() {
		text := [...]byte{'h', 'e', 'a', 'd', 0, 1, 2, 3}
		var sends [batch]verbs.SendRequest
		for i := range sends {
			sends[i] = verbs.SendRequest{
				Op: verbs.OpSend, Flags: verbs.Inline | verbs.Signaled, AH: self, DestQP: q.number, QKey: 7,
				Local: [2]verbs.Segment{{Data: text[:4]}, {Data: text[4+i:][:1]}},
			}
		}
		must(q.PostRecv(receives))
		must(q.PostSend(sends[:]))
		calls = 2
		for n := 0; n < len(done); calls++ {
			n += must(completions.Poll(done[n:]))
		}
	}
	require.NoError(t, completions.Arm())
	round()
	<-notified
	for i := range batch {
		require.Equal(t, append([]byte("head"), byte(i)), buf[i*slot+verbs.GRHSize:][:5])
	}
	require.Zero(t, testing.AllocsPerRun(20, round), "so the inline data was on the stack")
	before := runtime.NumCgoCall()
	round()
	require.Equal(t, calls, runtime.NumCgoCall()-before)
	disturb(t, round)

	// An event that nobody has read must not hold up Close.
	require.NoError(t, completions.Arm())
	round()
	for _, object := range []interface{ Close() error }{q, self, region, completions, d} {
		require.NoError(t, object.Close())
	}
}
