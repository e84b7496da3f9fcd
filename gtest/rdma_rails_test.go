//go:build rdmalab

package gtest_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rail is a veth pair with a Soft-RoCE device on each end, which no other device reaches.
// All rails are in one subnet, so their addresses do not tell which ends are joined.
type rail struct {
	t *testing.T
	// By side. A device has its link's name.
	links, addresses [2]string
}

// newRails adds rails until the test's end. Devices are listed by name, and the two sides
// list the rails in opposite orders.
func newRails(t *testing.T, count int) (rails []rail) {
	var commands, devices []string
	for n := range count {
		r := rail{
			t:         t,
			links:     [2]string{fmt.Sprint("near", n), fmt.Sprint("far", count-1-n)},
			addresses: [2]string{fmt.Sprint("198.51.100.", 1+n), fmt.Sprint("198.51.100.", 101+n)},
		}
		rails = append(rails, r)
		commands = append(commands, fmt.Sprintf("link add %s mtu 4200 type veth peer %s mtu 4200", r.links[0], r.links[1]))
		for side, link := range r.links {
			// The rules keep what is meant for the subnet's other addresses off the loopback link.
			commands = append(commands, "link set "+link+" up", "address add "+r.addresses[side]+"/24 dev "+link,
				"rule add pref 19 oif "+link+" to "+r.addresses[side]+" lookup local",
				"rule add pref 20 oif "+link+" to 198.51.100.0/24 lookup main")
			devices = append(devices, "link add "+link+" type rxe netdev "+link)
		}
	}
	batch(t, "ip", commands)
	t.Cleanup(func() {
		var undo []string
		for _, r := range rails {
			undo = append(undo, "link del "+r.links[0], "rule del pref 19", "rule del pref 19", "rule del pref 20", "rule del pref 20")
		}
		batch(t, "ip", undo)
	})
	batch(t, "rdma", devices)
	return rails
}

// batch runs commands of iproute2 in one process, since each is slow to start in the lab.
func batch(t *testing.T, tool string, commands []string) {
	t.Helper()
	inLab(t)
	cmd := exec.Command(tool, "-b", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// railDevices returns the setting for one side of all rails.
func railDevices(rails []rail, side int) string {
	var ports []string
	for _, r := range rails {
		ports = append(ports, r.links[side]+":1")
	}
	return "UCX_NET_DEVICES=" + strings.Join(ports, ",")
}

// silence makes the rail lose every packet while its ports stay active, until restore is called.
func (r rail) silence() (restore func()) { return r.impair("netem loss 100%%") }

// impair gives both links a queueing discipline, until restore is called.
func (r rail) impair(discipline string) (restore func()) {
	qdisc := func(format string) {
		batch(r.t, "tc", []string{fmt.Sprintf(format, r.links[0]), fmt.Sprintf(format, r.links[1])})
	}
	qdisc("qdisc add dev %s root " + discipline)
	return func() { qdisc("qdisc del dev %s root") }
}

// setLink takes the rail "down" or "up", which both its ports report.
func (r rail) setLink(state string) { run(r.t, "ip link set "+r.links[0]+" "+state) }

// carried returns how many bytes have reached side 1.
func (r rail) carried() int {
	text, err := os.ReadFile("/sys/class/net/" + r.links[1] + "/statistics/rx_bytes")
	require.NoError(r.t, err)
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(r.t, err)
	return n
}

// requireRails connects the two sides, and checks which rails take a part of a put.
func requireRails(t *testing.T, rails []rail, want ...bool) {
	const size = 512 << 10
	from := labNode(t, false, overRC, railDevices(rails, 0), "UCX_MAX_RMA_RAILS=2")
	to := labNode(t, false, overRC, railDevices(rails, 1))
	start := time.Now()
	c := crossBetween(t, from, to)
	t.Log("connected, and made the first transfers, in", time.Since(start))
	before := make([]int, len(rails))
	for n, r := range rails {
		before[n] = r.carried()
	}
	c.check(t, size)
	var used []bool
	for n, r := range rails {
		used = append(used, r.carried()-before[n] >= size/len(rails))
	}
	require.Equal(t, want, used)
	c.checkMessages(t)
}

func TestLabRails(t *testing.T) {
	rails := newRails(t, 2)
	t.Run("isolated", func(t *testing.T) { requireRails(t, rails, true, true) })
	for dead, r := range rails {
		t.Run(r.links[0]+" is silent", func(t *testing.T) {
			defer r.silence()()
			requireRails(t, rails, dead != 0, dead != 1)
		})
	}
	t.Run("near0 drops long packets", func(t *testing.T) {
		defer rails[0].impair("tbf rate 1gbit burst 1600 limit 1m")() // which drops what exceeds its burst
		requireRails(t, rails, false, true)
	})
	t.Run("near0 is down", func(t *testing.T) {
		rails[0].setLink("down")
		requireRails(t, rails, false, true)
	})
}
