//go:build netns

package tcpnet_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/gtest/internal/traffic"
	"github.com/ucxgo/ucxgo/ucp"
)

// A host is this test binary in a network namespace of its own, so it can send
// only along the links that the test gives it. All of that ends with the process.
const hostSize = 1<<20 + 3

// TestMain gives an unprivileged user the right to make namespaces.
func TestMain(m *testing.M) {
	child.Main(new(guest).serve)
	if os.Geteuid() == 0 {
		m.Run()
	} else if err := child.AsRoot(0, os.Args[1:]...); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// note is an order to a host, or its answer.
type note struct {
	Verb, Err    string
	Words        []string
	Address, Key []byte
	Repairs      uint64
}

type guest struct {
	node     *ucp.Context
	worker   *ucp.Worker
	listener *ucp.Listener
	ep       *ucp.Endpoint
	load     *traffic.Load
}

func (g *guest) serve() error {
	return child.Serve(func(n note) (note, error) {
		if err := g.obey(&n); err != nil {
			n.Err = err.Error()
		}
		return n, nil
	})
}

func (g *guest) obey(n *note) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	switch n.Verb {
	case "ip":
		cmd := exec.Command("ip", "-batch", "-")
		cmd.Stdin = strings.NewReader(strings.Join(n.Words, "\n") + "\n")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	case "open":
		return g.open(n)
	case "open worker":
		return g.openWorker(n)
	case "start traffic":
		return g.startTraffic(ctx, n)
	case "advance":
		return g.load.Advance()
	case "end traffic":
		return g.endTraffic(n)
	case "reset":
		return resetConnections()
	case "visit":
		return g.visit(ctx, n)
	case "send":
		return g.ep.SendTag(ctx, 1, []byte("into the void"))
	case "await":
		select {
		case <-g.ep.Done():
			return g.ep.Err()
		case <-ctx.Done():
		}
	case "listening":
		n.Words = socketAddresses(true)
	case "peers":
		n.Words = socketAddresses(false)
	default:
		return g.obeyAsService(ctx, n)
	}
	return nil
}

func (g *guest) openWorker(n *note) (err error) {
	if g.node, err = ucp.NewContext(ucp.Options{AllowEmulation: true, Config: gtest.Env(n.Words...)}); err != nil {
		return err
	}
	if g.worker, err = g.node.NewWorker(ucp.WorkerOptions{}); err != nil {
		return err
	}
	n.Address = g.worker.Address()
	return nil
}

// open makes a worker with a region, into which it receives one message.
func (g *guest) open(n *note) error {
	if err := g.openWorker(n); err != nil {
		return err
	}
	mem, err := g.node.Alloc(hostSize, ucp.RemoteRead|ucp.RemoteWrite)
	if err != nil {
		return err
	}
	n.Key = mem.Export()
	_, err = g.worker.StartRecvTag(0, ^uint64(0), mem.Bytes())
	return err
}

// visit sends a message, and reads it back from the peer's region.
func (g *guest) visit(ctx context.Context, n *note) (err error) {
	if g.ep, err = g.worker.Connect(ctx, n.Address); err != nil {
		return err
	}
	remote, err := g.ep.Import(ctx, n.Key)
	if err != nil {
		return err
	}
	sent, back := make([]byte, hostSize), make([]byte, hostSize)
	rand.Read(sent)
	if err = errors.Join(g.ep.SendTag(ctx, 0, sent), remote.Get(ctx, 0, back)); err == nil && !bytes.Equal(sent, back) {
		err = errors.New("the message came back changed")
	}
	return err
}

const maxDescriptors = 256

// socketAddresses asks the kernel where this process listens, or who its peers are.
func socketAddresses(listening bool) (ips []string) {
	for fd := range maxDescriptors {
		sa, _ := unix.Getpeername(fd)
		if accepts, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); (accepts == 1) != listening {
			continue
		} else if listening {
			sa, _ = unix.Getsockname(fd)
		}
		switch sa := sa.(type) {
		case *unix.SockaddrInet4:
			ips = append(ips, netip.AddrFrom4(sa.Addr).String())
		case *unix.SockaddrInet6:
			ips = append(ips, netip.AddrFrom16(sa.Addr).String())
		}
	}
	slices.Sort(ips)
	return ips
}

type machine struct {
	*child.Process[note, note]
	t      *testing.T
	opened note
}

func newMachine(t *testing.T) *machine {
	apart := child.Options{Attributes: syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}}
	m := &machine{Process: child.Start[note, note](t, apart), t: t}
	m.ip("link set lo up")
	return m
}

func (m *machine) do(verb string, words ...string) note {
	m.t.Helper()
	answer := m.Ask(note{Verb: verb, Words: words})
	require.Empty(m.t, answer.Err, "%s %q", verb, words)
	return answer
}

func (m *machine) ip(commands ...string) { m.do("ip", commands...) }

func (m *machine) open(variables ...string) { m.opened = m.do("open", variables...) }

// visit returns the error's text.
func (m *machine) visit(peer *machine) string {
	return m.Ask(note{Verb: "visit", Address: peer.opened.Address, Key: peer.opened.Key}).Err
}

// reaches checks an exchange with peer, and the address by which it went.
func (m *machine) reaches(peer *machine, at string) {
	m.t.Helper()
	require.Empty(m.t, m.visit(peer))
	require.Equal(m.t, []string{at}, m.do("peers").Words)
}

func (m *machine) address(device, prefix string) {
	if strings.Contains(prefix, ":") {
		prefix += " nodad"
	}
	m.ip("address add "+prefix+" dev "+device, "link set "+device+" up")
}

// wire joins two machines by a veth pair.
func (m *machine) wire(peer *machine, device, ours, theirs string) {
	m.ip(fmt.Sprintf("link add %s type veth peer name %[1]s netns %d", device, peer.Pid))
	m.address(device, ours)
	peer.address(device, theirs)
}

// bridge adds one that has a carrier and leads nowhere.
func (m *machine) bridge(prefix string) {
	m.ip("link add docker0 type bridge", "link add port type veth peer name container",
		"link set port master docker0 up", "link set container up")
	m.address("docker0", prefix)
}
