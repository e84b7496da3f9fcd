package sm_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	farewells     = 100
	childVariable = "UCXGO_TEST_CHILD"
)

// order tells a child process what to do, and is also its reply.
type order struct {
	Transport string
	Import    bool // else it owns a region
	Address   uct.Address
	Region    uct.RemoteRegion
	Error     string
}

// TestChild is the other process of the tests in this file. It takes one order, and
// goes on after its reply.
func TestChild(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		t.Skip("runs only as a child process")
	}
	var o order
	require.NoError(t, json.NewDecoder(os.Stdin).Decode(&o))
	n, reply := newNode(t, o.Transport), json.NewEncoder(os.Stdout)
	if o.Import {
		if err := n.Reachable(o.Address); err != nil {
			require.NoError(t, reply.Encode(order{Error: err.Error()}))
			return
		}
		r, err := n.tryImport(n.dial(o.Address), o.Region)
		require.NoError(t, reply.Encode(order{Error: fmt.Sprint(err)}))
		for ones := bytes.Repeat([]byte{1}, regionSize); err == nil; {
			err = r.put(ones)
		}
		return
	}
	require.NoError(t, reply.Encode(order{Address: n.Address(), Region: n.expose().remote}))
	n.until("the word to die", func() bool { return len(n.accepted) > 0 && n.accepted[0].received > 0 })
	for range farewells {
		require.NoError(t, n.accepted[0].Send(0, nil, nil, uct.More))
	}
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
}

// other is a process that runs TestChild.
type other struct {
	process *os.Process
	wait    func() error
	reply   chan order
}

func startChild(t *testing.T, o order, namespaces uintptr) other {
	t.Helper()
	input, err := json.Marshal(o)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.run=^TestChild$")
	cmd.Env = []string{childVariable + "=1", "GORACE=halt_on_error=1"}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	err = cmd.Start()
	if err != nil && namespaces != 0 && os.Getenv("CI") == "" {
		t.Skipf("no user namespaces here: %v", err)
	}
	require.NoError(t, err)
	c := other{cmd.Process, sync.OnceValue(cmd.Wait), make(chan order, 1)}
	t.Cleanup(c.kill)
	go func() {
		var reply order
		if err := json.NewDecoder(output).Decode(&reply); err != nil {
			reply.Error = "no reply: " + err.Error()
		}
		c.reply <- reply
	}()
	return c
}

// stop returns once all of the child's threads have stopped.
func (c other) stop(t *testing.T) {
	t.Helper()
	require.NoError(t, c.process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(c.process.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	require.True(t, status.Stopped())
}

// kill returns once the child is gone.
func (c other) kill() {
	_ = c.process.Kill()
	_ = c.wait()
}

// importFromChild has a child import a region of ours, and then put without end.
func importFromChild(t *testing.T, name string, namespaces uintptr) (other, region, string) {
	t.Helper()
	var settings []config.Setting
	if name == "cma" {
		settings = append(settings, config.Firm("CMA_ALLOW_PTRACE", "y"))
	}
	n := newNode(t, name, settings...)
	r := n.expose()
	c := startChild(t, order{Transport: name, Import: true, Address: n.Address(), Region: r.remote}, namespaces)
	n.until("the child's import", func() bool { return len(c.reply) > 0 })
	return c, r, (<-c.reply).Error
}

func TestStoppedThenKilledOwner(t *testing.T) {
	each(t, []string{"shm", "cma"}, func(t *testing.T, name string) {
		n, owner := newNode(t, name), startChild(t, order{Transport: name}, 0)
		offer := <-owner.reply
		c := n.dial(offer.Address)
		r := n.mustImport(c, offer.Region)

		owner.stop(t)
		want, got := bytes.Repeat([]byte("one-sided"), 10000), make([]byte, 90000)
		require.NoError(t, r.put(want))
		require.NoError(t, r.get(got))
		require.Equal(t, want, got)

		require.NoError(t, c.Send(0, nil, nil, 0))
		require.NoError(t, owner.process.Signal(syscall.SIGCONT))
		require.ErrorContains(t, owner.wait(), "killed")
		if name == "cma" {
			require.ErrorIs(t, r.put(want), ucs.ErrPeerFailed, "before any Progress")
		}
		n.until("the failure", func() bool { return c.failure != nil })
		require.ErrorIs(t, c.failure, ucs.ErrPeerFailed)
		require.Equal(t, farewells, c.received)
		require.Error(t, r.put(want))

		again := n.dial(offer.Address)
		n.until("a dial to the dead to fail", func() bool { return again.failure != nil })
		require.ErrorIs(t, again.failure, ucs.ErrUnreachable)
	})
}

func TestCMAWaitsForAStoppedInitiatorUntilItDies(t *testing.T) {
	// The child is inside a transfer nearly all the time.
	for range 50 {
		c, r, result := importFromChild(t, "cma", 0)
		require.Equal(t, "<nil>", result)
		require.Eventually(t, func() bool { return r.data[0] == 1 }, patience, time.Millisecond)
		c.stop(t)
		if err := r.Close(10 * time.Millisecond); err != nil {
			require.ErrorIs(t, err, ucs.ErrTimeout)
			c.kill()
			require.NoError(t, r.Close(patience))
			return
		}
		c.kill()
	}
	t.Fatal("Close never waited")
}

func TestNamespaces(t *testing.T) {
	const user, pid, network = syscall.CLONE_NEWUSER, syscall.CLONE_NEWPID, syscall.CLONE_NEWNET
	for _, c := range []struct {
		transport  string
		namespaces uintptr
		want       string
	}{
		{"shm", user | pid | syscall.CLONE_NEWNS | syscall.CLONE_NEWIPC, "<nil>"},
		{"cma", user | pid, "another PID namespace.*Alloc"},
		{"cma", user, "denies cma.*UCX_CMA_ALLOW_PTRACE.*ptrace_scope.*Alloc"},
		{"shm", user | network, "another network namespace"},
	} {
		t.Run(c.transport, func(t *testing.T) {
			_, _, result := importFromChild(t, c.transport, c.namespaces)
			require.Regexp(t, c.want, result)
		})
	}
}
