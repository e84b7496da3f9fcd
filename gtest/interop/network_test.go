//go:build interop

package interop_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest/internal/child"
)

func inLab() bool {
	name, _ := os.Hostname()
	return name == "rdma-lab"
}

// TestMain moves the tests into a network namespace, where both sides can keep their
// default settings and still reach nothing of this machine's.
func TestMain(m *testing.M) {
	flag.Parse()
	if _, err := os.Stat(*peerProgram); err != nil {
		fmt.Println("no C peer; run make test-interop:", err)
		os.Exit(1)
	}
	var err error
	switch {
	case inLab(), onSoftnic():
		m.Run()
	case !child.Rerunning():
		err = child.AsRoot(syscall.CLONE_NEWNET, os.Args[1:]...)
	default:
		if err = exec.Command("ip", "link", "set", "lo", "up").Run(); err == nil {
			m.Run()
		}
	}
	if err != nil {
		fmt.Println("in a new network namespace:", err)
		os.Exit(1)
	}
}

// network is where the two sides run.
type network struct {
	goEnv, cEnv []string
	launch      []string // goes before the C program
	cArgs       []string // for testdata/peer.c
	enter       []string // goes before a command for C's namespace
	transport   string   // that messages must take
	native      bool     // puts and gets need no emulation
	largest     int      // of the sizes
	late        bool     // C is stopped for longer than a search waits for a silent path
}

var loopback = network{transport: "tcp", largest: 3 << 20}

// noMemoryHooks saves C 0.4 s at its start. tcp has no use for the hooks.
const noMemoryHooks = "UCX_MEM_EVENTS=n"

var quickLoopback = network{transport: "tcp", largest: loopback.largest, cEnv: []string{noMemoryHooks}}

func run(t *testing.T, launch []string, command string, args ...any) string {
	t.Helper()
	words := append(append([]string{}, launch...), strings.Fields(fmt.Sprintf(command, args...))...)
	out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	require.NoError(t, err, "%s\n%s", words, out)
	return string(out)
}

// awaitCarrier waits until a device counts as running. Before, both sides ignore it.
func awaitCarrier(t *testing.T, launch []string, device string) {
	t.Helper()
	for end := time.Now().Add(patience); !strings.Contains(run(t, launch, "ip link show %s", device), "state UP"); {
		require.True(t, time.Now().Before(end), "%s has no carrier", device)
		time.Sleep(10 * time.Millisecond)
	}
}

// remoteHost makes a namespace for C, joined to ours by some links.
func remoteHost(t *testing.T, links int) network {
	t.Helper()
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := holder.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	t.Cleanup(func() {
		require.NoError(t, input.Close())
		require.NoError(t, holder.Wait())
	})
	n, pid := loopback, holder.Process.Pid
	n.enter = []string{"nsenter", "--net", "--target", strconv.Itoa(pid)}
	run(t, n.enter, "ip link set lo up")
	for i := range links {
		run(t, nil, "ip link add name go%d type veth peer name c%[1]d netns %d", i, pid)
		t.Cleanup(func() { run(t, nil, "ip link del go%d", i) })
		run(t, nil, "ip address add 198.18.%d.1/24 dev go%[1]d", i)
		run(t, n.enter, "ip address add 198.18.%d.2/24 dev c%[1]d", i)
		run(t, nil, "ip link set go%d up", i)
		run(t, n.enter, "ip link set c%d up", i)
		awaitCarrier(t, nil, "go"+strconv.Itoa(i))
		awaitCarrier(t, n.enter, "c"+strconv.Itoa(i))
	}
	n.launch = slices.Concat(n.enter, ownSysfs)
	return n
}

// silenceLink makes one of remoteHost's links lose every packet, while it stays up.
func silenceLink(t *testing.T, n network, link int) {
	t.Helper()
	const nobody = "02:00:00:00:00:99"
	run(t, nil, "ip neighbour replace 198.18.%d.2 lladdr %s dev go%[1]d", link, nobody)
	run(t, n.enter, "ip neighbour replace 198.18.%d.1 lladdr %s dev c%[1]d", link, nobody)
}

// renameLink renames C's end of one of remoteHost's links.
func renameLink(t *testing.T, n network, link int, name string) {
	t.Helper()
	run(t, n.enter, "ip link set c%d down", link)
	run(t, n.enter, "ip link set c%d name %s up", link, name)
	awaitCarrier(t, nil, "go"+strconv.Itoa(link))
	awaitCarrier(t, n.enter, name)
}

// ownSysfs shows C the devices of its namespace, which it looks for in /sys.
var ownSysfs = []string{"unshare", "--mount", "sh", "-c", `mount -t sysfs sysfs /sys && exec "$@"`, "sh"}

// sameHost gives our namespace two more devices, which both sides share.
func sameHost(t *testing.T) network {
	t.Helper()
	run(t, nil, "ip link add name both0 type veth peer name both1")
	t.Cleanup(func() { run(t, nil, "ip link del both0") })
	for i := range 2 {
		run(t, nil, "ip address add 198.19.%d.1/24 dev both%[1]d", i)
		run(t, nil, "ip link set both%d up", i)
	}
	awaitCarrier(t, nil, "both0")
	awaitCarrier(t, nil, "both1")
	n := loopback
	n.launch = ownSysfs
	return n
}
