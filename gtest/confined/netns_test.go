//go:build netns

package confined_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// box is how a guest is kept apart. Each has mounts and a host name of its own,
// so that no script changes the machine's.
type box struct {
	namespaces uintptr
	script     string
	user       int
	env        []string
	offline    bool // its loopback stays down
}

func (b box) start(t *testing.T) *process {
	attributes := syscall.SysProcAttr{Cloneflags: b.namespaces | unix.CLONE_NEWUTS, Unshareflags: unix.CLONE_NEWNS}
	if b.namespaces&unix.CLONE_NEWUSER != 0 {
		root := []syscall.SysProcIDMap{{Size: 1}}
		attributes.UidMappings, attributes.GidMappings = root, root
	}
	p := startWith(t, child.Options{Env: b.env, Attributes: attributes})
	if b.namespaces&unix.CLONE_NEWNET != 0 && !b.offline {
		p.sh("ip link set lo up")
	}
	p.sh(b.script)
	if b.user != 0 {
		if ids, _ := os.ReadFile("/proc/self/uid_map"); strings.HasSuffix(string(ids), " 1\n") {
			require.Empty(t, os.Getenv("CI"), "only real root has other users, so CI must run this as root")
			t.Skip("only real root has other users")
		}
		p.do(order{Verb: "user", N: b.user})
	}
	return p
}

func (p *process) sh(script string) { p.do(order{Verb: "sh", Name: script}) }

func TestNetnsContainers(t *testing.T) {
	if os.Geteuid() != 0 {
		require.NoError(t, child.AsRoot(0, "-test.run=^"+t.Name()+"$"))
		return
	}
	const (
		mask       = "mount -t tmpfs -o size=4k none "
		otherBoot  = mask + "/mnt; cat /proc/sys/kernel/random/uuid >/mnt/id; mount --bind /mnt/id /proc/sys/kernel/random/boot_id"
		otherNet   = "another network namespace"
		otherHost  = "another host .its boot id differs"
		everything = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	)
	var (
		pid, user, net = box{namespaces: unix.CLONE_NEWPID}, box{namespaces: unix.CLONE_NEWUSER}, box{namespaces: unix.CLONE_NEWNET}
		pod            = box{namespaces: everything, script: mask + "/dev/shm;" + mask + "/sys"}
		tcp, veth      = []string{"UCX_TLS=tcp"}, []string{"UCX_NET_DEVICES=all"}
		wired          = box{namespaces: unix.CLONE_NEWNET, env: veth}
		wiredHost      = box{namespaces: unix.CLONE_NEWNET, env: veth, script: otherBoot}
		wiredBlind     = box{namespaces: unix.CLONE_NEWNET, env: veth, script: mask + "/proc"}
		noPID, denied  = paths{"shm", "shm", "another PID namespace"}, paths{"shm", "shm", "the kernel denies cma"}
	)
	for name, c := range map[string]struct {
		a, b        box
		there, back paths // back is the same unless given
		link        bool
		unreachable string
	}{
		"other host name":       {a: box{script: "hostname elsewhere"}, there: best},
		"IPC":                   {a: box{namespaces: unix.CLONE_NEWIPC}, there: best},
		"tiny dev shm":          {a: box{script: mask + "/dev/shm"}, there: best},
		"no dev shm or tmp":     {a: box{script: mask + "/tmp;" + mask + "/dev"}, there: best},
		"sys masked":            {a: box{script: mask + "/sys"}, there: best},
		"proc masked":           {a: box{script: mask + "/proc"}, there: best},
		"proc sys masked":       {a: box{script: mask + "/proc/sys"}, there: best},
		"proc masked, tcp":      {a: box{script: mask + "/proc", env: tcp}, b: box{env: tcp}, there: overTCP},
		"PID, side by side":     {a: pid, b: pid, there: noPID},
		"PID, nested":           {a: pid, there: noPID, back: best},
		"user, side by side":    {a: user, b: user, there: denied},
		"user, nested":          {a: user, there: denied, back: best},
		"one user":              {a: box{user: 60001}, b: box{user: 60001}, there: best},
		"two users":             {a: box{user: 60001}, b: box{user: 60002}, there: denied},
		"a pod":                 {a: pod, b: pod, there: noPID},
		"network":               {a: net, b: net, unreachable: otherNet},
		"network, linked":       {a: wired, b: wired, link: true, there: paths{"tcp", otherNet, otherNet}},
		"network, linked, proc": {a: wiredBlind, b: wired, link: true, there: paths{"tcp", "masked /proc", "masked /proc"}},
		"one host name":         {a: box{script: otherBoot}, unreachable: otherHost},
		"one host name, linked": {a: wiredHost, b: wiredHost, link: true, there: paths{"tcp", otherHost, otherHost}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := c.a.start(t), c.b.start(t)
			if c.link {
				b.sh(fmt.Sprintf("ip link add eth0 type veth peer name eth0 netns %d", a.Pid))
				for i, p := range []*process{a, b} {
					p.sh(fmt.Sprintf("ip address add 10.0.0.%d/24 dev eth0; ip link set eth0 up", i+1))
				}
			}
			visit := func(client, owner *process, want paths) {
				if c.unreachable == "" {
					client.do(owner.connection())
					client.expect(owner, want)
					return
				}
				refusal := client.Ask(owner.connection())
				require.True(t, refusal.Unreachable, refusal.Err)
				require.Regexp(t, c.unreachable, refusal.Err)
			}
			visit(a.open(), b.open(), c.there)
			if c.back == (paths{}) {
				c.back = c.there
			}
			visit(b, a, c.back)
		})
	}
}

func TestNetnsUnixSocket(t *testing.T) {
	if os.Geteuid() != 0 {
		require.NoError(t, child.AsRoot(0, "-test.run=^"+t.Name()+"$"))
		return
	}
	apart := func(namespaces uintptr, user int, script string) box {
		return box{namespaces: unix.CLONE_NEWNET | namespaces, user: user, script: script, env: []string{"UCX_NET_DEVICES=all"}, offline: true}
	}
	const (
		pod     = unix.CLONE_NEWPID | unix.CLONE_NEWIPC
		blind   = "mount -t tmpfs none /proc"
		carried = "only the listener's connection"
	)
	noPID, denied := paths{"shm", "shm", "another PID namespace"}, paths{"shm", "shm", "the kernel denies cma"}
	for name, c := range map[string]struct {
		client, server box
		there, back    paths
	}{
		"network":      {apart(0, 0, ""), apart(0, 0, ""), best, best},
		"proc masked":  {apart(0, 0, blind), apart(0, 0, ""), best, best},
		"two users":    {apart(0, 60001, ""), apart(0, 60002, ""), denied, denied},
		"pods":         {apart(pod|unix.CLONE_NEWUSER, 0, ""), apart(pod|unix.CLONE_NEWUSER, 0, ""), noPID, noPID},
		"users' pods":  {apart(pod, 60001, ""), apart(pod, 60002, ""), noPID, noPID},
		"pod and host": {apart(pod, 0, ""), apart(0, 0, ""), noPID, best},
		"without shm": {
			box{namespaces: unix.CLONE_NEWNET, env: []string{"UCX_TLS=tcp"}},
			box{namespaces: unix.CLONE_NEWNET},
			paths{"tcp", carried, carried},
			paths{"tcp", carried, carried},
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, server, path := c.client.start(t).open(), c.server.start(t).open(), socketPath(t)
			server.do(order{Verb: "listen", Name: "unix:" + path})
			if c.client.user != 0 {
				require.NoError(t, os.Chmod(path, 0o600))
				require.Contains(t, client.Ask(order{Verb: "dial", Name: "unix:" + path}).Err, "needs write permission")
				require.NoError(t, os.Chmod(path, 0o666))
			}
			want := &ucp.Process{PID: client.Pid, UID: c.client.user, GID: c.client.user}
			if c.back == noPID {
				want.PID = 0
			}
			require.Equal(t, want, client.join(server, path))
			client.expect(server, c.there)
			server.expect(client, c.back)
			client.Kill()
			require.Contains(t, server.Ask(order{Verb: "await"}).Err, ucs.ErrPeerFailed.Error())
		})
	}
}
