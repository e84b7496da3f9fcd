//go:build netns

package tcpnet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func twoMachines(t *testing.T) (a, b *machine) {
	t.Parallel()
	return newMachine(t), newMachine(t)
}

func wired(t *testing.T) (a, b *machine) {
	a, b = twoMachines(t)
	a.wire(b, "eth0", "10.1.0.1/24", "10.1.0.2/24")
	return a, b
}

func TestNetnsIPv4(t *testing.T) {
	a, b := wired(t)
	a.open()
	b.open()
	a.reaches(b, "10.1.0.2")

	b.Kill()
	require.Contains(t, a.Ask(note{Verb: "await"}).Err, ucs.ErrPeerFailed.Error())
}

func TestNetnsIPv6(t *testing.T) {
	a, b := twoMachines(t)
	a.wire(b, "eth0", "fd01::1/64", "fd01::2/64")
	a.open()
	b.open()
	a.reaches(b, "fd01::2")
}

func TestNetnsIPv6Loopback(t *testing.T) {
	t.Parallel()
	a := newMachine(t)
	a.open("UCX_TLS=tcp", "UCX_TCP_AF_PRIO=inet6")
	require.Empty(t, a.visit(a))
	require.Equal(t, []string{"::1", "::1"}, a.do("peers").Words)
}

func TestNetnsDualStack(t *testing.T) {
	for _, c := range []struct{ ours, theirs, at string }{
		{"inet,inet6", "inet,inet6", "10.1.0.2"},
		{"inet,inet6", "inet6", "fd01::2"},
		{"inet6", "inet,inet6", "fd01::2"},
		{"inet6", "inet", ""},
	} {
		t.Run(c.ours+" to "+c.theirs, func(t *testing.T) {
			a, b := wired(t)
			a.address("eth0", "fd01::1/64")
			b.address("eth0", "fd01::2/64")
			a.open("UCX_TCP_AF_PRIO=" + c.ours)
			b.open("UCX_TCP_AF_PRIO=" + c.theirs)
			if c.at == "" {
				require.Contains(t, a.visit(b), "UCX_TCP_AF_PRIO")
			} else {
				a.reaches(b, c.at)
			}
		})
	}
}

func TestNetnsLinkLocal(t *testing.T) {
	for _, at := range []string{"169.254.3.2", "10.1.0.2"} {
		t.Run(at, func(t *testing.T) {
			a, b := twoMachines(t)
			a.wire(b, "eth0", "169.254.3.1/16", "169.254.3.2/16")
			if at == "10.1.0.2" { // which comes first, though it is listed last
				a.address("eth0", "10.1.0.1/24")
				b.address("eth0", "10.1.0.2/24")
			}
			a.open()
			b.open()
			a.reaches(b, at)
		})
	}
}

// With a timeout this long, a wrong first choice would outlast the test.
const neverHurry = "UCX_PEER_TIMEOUT=1000s"

func TestNetnsDuplicateBridgeAddress(t *testing.T) {
	a, b := twoMachines(t)
	a.bridge("172.17.0.1/16")
	b.bridge("172.17.0.1/16")
	a.open()
	b.open()
	require.Contains(t, a.visit(b), "172.17.0.1 is an address of this host too")

	a.wire(b, "eth0", "10.1.0.1/24", "10.1.0.2/24")
	a.open(neverHurry)
	b.open()
	a.reaches(b, "10.1.0.2")
}

func TestNetnsPeersBridgeComesLast(t *testing.T) {
	a, b := twoMachines(t)
	b.bridge("172.18.0.1/16")
	// a's best device has a default route into the void, which matches that bridge.
	a.wire(newMachine(t), "eth0", "10.9.0.1/24", "10.9.0.2/24")
	a.ip("route add default via 10.9.0.2")
	a.wire(b, "eth1", "10.1.0.1/24", "10.1.0.2/24")
	a.open(neverHurry)
	b.open()
	a.reaches(b, "10.1.0.2")
}

func TestNetnsWrongAnswerer(t *testing.T) {
	a, b := twoMachines(t)
	impostor := newMachine(t)
	a.wire(impostor, "eth0", "10.9.0.1/24", "10.9.0.2/24")
	b.wire(newMachine(t), "eth0", "10.9.0.2/24", "10.9.0.3/24")
	a.wire(b, "eth1", "10.1.0.1/24", "10.1.0.2/24")
	impostor.open("UCX_TCP_PORT_RANGE=7000")
	b.open("UCX_TCP_PORT_RANGE=7000")
	a.open("UCX_NET_DEVICES=eth0")
	require.Contains(t, a.visit(b), "whoever answers at 10.9.0.2:7000 is not the peer")
	a.open(neverHurry)
	a.reaches(b, "10.1.0.2")
}

func TestNetnsFirstDeviceIsABlackHole(t *testing.T) {
	a, b := wired(t)
	a.wire(b, "eth1", "10.2.0.1/24", "10.2.0.2/24")
	b.ip("route add blackhole 10.1.0.1/32")
	a.open()
	b.open()
	a.reaches(b, "10.2.0.2")
}

func TestNetnsNetDevices(t *testing.T) {
	a, b := wired(t)
	a.wire(b, "eth1", "10.2.0.1/24", "10.2.0.2/24")
	b.open("UCX_NET_DEVICES=eth1")
	require.Equal(t, []string{"10.2.0.2"}, b.do("listening").Words)
	a.open("UCX_NET_DEVICES=eth0")
	require.Contains(t, a.visit(b), "the route to 10.2.0.2 leaves by eth1")
	a.open()
	a.reaches(b, "10.2.0.2")
}

func TestNetnsNoRoute(t *testing.T) {
	a, b := twoMachines(t)
	a.wire(b, "eth0", "10.1.0.1/24", "10.2.0.2/24")
	a.open()
	b.open()
	text := a.visit(b)
	require.Regexp(t, "^.*: no route to 10.2.0.2\n", text)
	require.Contains(t, text, "loopback is on another host")
}

func TestNetnsSilentNetwork(t *testing.T) {
	for _, state := range []string{"idle", "sending"} {
		t.Run(state, func(t *testing.T) {
			a, b := wired(t)
			const timeout = 3 * time.Second
			a.open("UCX_PEER_TIMEOUT=" + timeout.String())
			b.open()
			a.reaches(b, "10.1.0.2")
			start := time.Now()
			b.ip("route add blackhole 10.1.0.1/32")
			if state == "sending" {
				a.do("send")
			}
			require.Contains(t, a.Ask(note{Verb: "await"}).Err, "no answer from 10.1.0.2")
			require.GreaterOrEqual(t, time.Since(start), timeout)
		})
	}
}
