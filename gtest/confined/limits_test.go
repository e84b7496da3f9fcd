package confined_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

var (
	lift    = order{Verb: "lift"}
	overTCP = paths{"tcp", "left out by UCX_TLS", "left out by UCX_TLS"}
)

// pair returns a client that has imported the regions of an owner.
func pair(t *testing.T, want paths, env ...string) (client, owner *process) {
	t.Parallel()
	client, owner = start(t, env...).open(), start(t, env...).open()
	client.do(owner.connection())
	client.expect(owner, want)
	return client, owner
}

func requireLimit(t *testing.T, a answer, fix string) {
	t.Helper()
	require.True(t, a.Limit, "not ErrLimit: %q", a.Err)
	require.Contains(t, a.Err, fix)
}

// squeeze repeats an order with one more descriptor each time, until it succeeds.
func (p *process) squeeze(o order, afterFailure func()) answer {
	p.t.Helper()
	for room := 0; ; room++ {
		require.Less(p.t, room, 64)
		p.do(order{Verb: "descriptors", N: room})
		a := p.Ask(o)
		if a.Err == "" {
			require.Positive(p.t, room, "%s needs a descriptor", o.Verb)
			p.do(lift)
			return a
		}
		requireLimit(p.t, a, "ulimit -n")
		afterFailure()
	}
}

// Whatever succeeds with the fewest descriptors must be as good as with plenty.
func TestOutOfDescriptors(t *testing.T) {
	for tls, want := range map[string]paths{"all": best, "tcp": overTCP} {
		t.Run(tls, func(t *testing.T) {
			old, owner := pair(t, want, "UCX_TLS="+tls)
			works := func() { old.expectImported(owner, want) }
			port := owner.squeeze(order{Verb: "listen"}, works).Text
			owner.keys["second"] = owner.squeeze(order{Verb: "alloc", Name: "second", N: regionSize}, works).Data
			for _, o := range []order{owner.connection(), {Verb: "dial", Name: port}} {
				old.squeeze(o, works)
				old.expect(owner, want)
			}
			if want == best {
				for region, path := range map[string]string{"second": "shm", "register": "cma"} {
					old.squeeze(owner.importOf(region), works)
					require.Equal(t, path, old.put(owner, region))
				}
			}

			fresh := start(t, "UCX_TLS="+tls)
			fresh.squeeze(order{Verb: "context"}, func() {})
			fresh.address = fresh.squeeze(order{Verb: "worker"}, func() {}).Data
			for _, kind := range []string{"register", "alloc"} {
				o := order{Verb: kind, Name: kind, N: regionSize}
				if want == best {
					fresh.keys[kind] = fresh.squeeze(o, func() {}).Data
				} else {
					fresh.keys[kind] = fresh.do(o).Data
				}
			}
			old.do(fresh.connection())
			old.expect(fresh, want)
		})
	}
}

// A client waits while it cannot be accepted, or hears that the limit is the peer's.
func TestAnOwnerOutOfDescriptors(t *testing.T) {
	for name, c := range map[string]struct {
		tls   string
		want  paths
		dial  bool
		rooms int
	}{"shm": {"all", best, false, 4}, "tcp": {"tcp", overTCP, false, 1}, "listener": {"all", best, true, 5}} {
		t.Run(name, func(t *testing.T) {
			old, owner := pair(t, c.want, "UCX_TLS="+c.tls)
			client, connect := start(t, "UCX_TLS="+c.tls).open(), owner.connection()
			if c.dial {
				connect = order{Verb: "dial", Name: owner.do(order{Verb: "listen"}).Text}
			}
			for room := range c.rooms {
				owner.do(order{Verb: "descriptors", N: room})
				client.Tell(connect)
				const wait = 200 * time.Millisecond
				before := owner.do(order{Verb: "cpu"}).N
				time.Sleep(wait)
				require.Less(t, time.Duration(owner.do(order{Verb: "cpu"}).N-before), wait*3/4, "the owner spins")
				old.expectImported(owner, c.want)
				owner.do(lift)
				if a := client.hear(); a.Err != "" {
					requireLimit(t, a, "the peer is out of descriptors")
					client.do(connect)
				}
				client.expect(owner, c.want)
			}
		})
	}
}

func TestOutOfAddressSpace(t *testing.T) {
	const large = 256 << 20
	client, owner := pair(t, best, "UCX_SHM_RING_SIZE=64M")
	tight, alloc := order{Verb: "address space", N: 48 << 20}, order{Verb: "alloc", Name: "large", N: large}
	owner.keys["large"] = owner.do(alloc).Data
	dial := order{Verb: "dial", Name: owner.do(order{Verb: "listen"}).Text}

	client.do(tight)
	for _, o := range []order{alloc, owner.importOf("large"), owner.connection(), dial} {
		requireLimit(t, client.Ask(o), "ulimit -v")
		client.expect(owner, best)
	}
	client.do(lift)
	owner.do(tight)
	requireLimit(t, client.Ask(owner.connection()), "the peer is out of descriptors or address space")
	client.expect(owner, best)
	owner.do(lift)
	client.do(owner.connection())
	client.expect(owner, best)

	// A closed import makes room at once. A closed Alloc cannot, and the error says so.
	client.do(alloc)
	client.do(owner.importOf("large"))
	client.do(tight)
	client.do(order{Verb: "drop", Name: "large"})
	client.do(owner.importOf("large"))
	require.Equal(t, "shm", client.put(owner, "large"))
	client.do(order{Verb: "free", Name: "large"})
	requireLimit(t, client.Ask(alloc), "for up to a minute")
}

func TestMessagesFromARegionTooLargeToMap(t *testing.T) {
	const large, size = 256 << 20, 256 << 10
	sender, receiver := pair(t, best)
	sender.do(order{Verb: "alloc", Name: "large", N: large})
	mapsAfterAMessage := func() bool {
		sender.Tell(order{Verb: "send from", Name: "large", N: size})
		receiver.do(order{Verb: "receive", N: size})
		require.Empty(t, sender.hear().Err)
		maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", receiver.Pid))
		require.NoError(t, err)
		return regexp.MustCompile(fmt.Sprintf(`memfd:ucxgo.*\nSize: +%d kB`, large>>10)).Match(maps)
	}
	receiver.do(order{Verb: "address space", N: 48 << 20})
	for range 3 {
		require.False(t, mapsAfterAMessage())
	}
	receiver.do(lift)
	for try := 0; !mapsAfterAMessage(); try++ {
		require.Less(t, try, 100, "the import is never tried again")
	}
}

func TestOutOfQueuePairs(t *testing.T) {
	host := ibmock.RoCEHost()
	host.Devices[0].Limits.MaxQP = 4
	fabric := gtest.NewFabric(t, host)
	a, b := fabric.NewNode(ucp.Options{}), fabric.NewNode(ucp.Options{})
	region := b.Alloc(regionSize, ucp.RemoteWrite)
	var err error
	for try := 0; err == nil && try < 5; try++ {
		err = a.Import(a.Connect(b), region).Put(t.Context(), 0, []byte{1})
	}
	require.ErrorIs(t, err, ucs.ErrNoZeroCopy)
	require.ErrorIs(t, err, ucs.ErrLimit)
}

func TestOutOfLockedMemory(t *testing.T) {
	const rights, piece = ucp.RemoteRead | ucp.RemoteWrite, 256 << 10
	host := ibmock.RoCEHost()
	host.LockedMemory = 8 << 20
	fabric := gtest.NewFabric(t, host)
	log, warnings := observer.New(zap.WarnLevel)
	a, b := fabric.NewNode(ucp.Options{Logger: zap.New(log)}), fabric.NewNode(ucp.Options{})
	region, local := b.Alloc(piece, rights), a.Alloc(piece, 0)
	old := a.Import(a.Connect(b), region)
	limited := func(err error) {
		t.Helper()
		require.ErrorIs(t, err, ucs.ErrLimit)
		require.ErrorContains(t, err, "ulimit -l")
	}

	forRings := []*ucp.Memory{a.Alloc(piece, rights), b.Alloc(piece, rights)}
	var ballast []*ucp.Memory
	for _, n := range []*gtest.Node{b, a} {
		mem, err := n.Context.Register(make([]byte, piece), rights)
		for ballast = nil; err == nil; mem, err = n.Context.Register(make([]byte, piece), rights) {
			ballast = append(ballast, mem)
		}
		limited(err)
		_, err = n.Context.Alloc(piece, rights)
		limited(err)
	}
	require.NoError(t, old.Put(t.Context(), 0, local.Bytes()))
	// A further endpoint needs only its send rings.
	for _, mem := range forRings {
		require.NoError(t, mem.Close())
	}
	require.NoError(t, a.Import(a.Connect(b), region).Put(t.Context(), 0, local.Bytes()))

	// With more and more room, a new worker gets as far as it can and then names the limit.
	put := func() error {
		w, err := a.Context.NewWorker(ucp.WorkerOptions{})
		if err != nil {
			return err
		}
		defer func() { require.NoError(t, w.Close()) }()
		ep, err := w.Connect(t.Context(), b.Worker.Address())
		if err != nil {
			return err
		}
		return a.Import(ep, region).Put(t.Context(), 0, local.Bytes())
	}
	err := put()
	for limited(err); err != nil; err = put() {
		limited(err)
		require.NotEmpty(t, ballast)
		require.NoError(t, ballast[0].Close())
		ballast = ballast[1:]
	}
	require.Positive(t, warnings.FilterMessage("going on without a device").Len())
}
