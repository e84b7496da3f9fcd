package gtest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
)

const (
	ownerVariable = "GTEST_OWNER"
	regionSize    = 4 << 20
	readWrite     = ucp.RemoteRead | ucp.RemoteWrite
)

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) == "" {
		os.Exit(m.Run())
	}
	if err := own(); err != nil {
		fmt.Fprintln(os.Stderr, "owner:", err)
		os.Exit(1)
	}
}

// exports is what an owner tells its parent.
type exports struct{ Address, Alloc, Heap []byte }

// own is the second process. It answers "dump" with its regions' bytes, and
// "close" by closing them first.
func own() error {
	node, err := ucp.NewContext(ucp.Options{})
	if err != nil {
		return err
	}
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return err
	}
	alloc, err := node.Alloc(regionSize, readWrite)
	if err != nil {
		return err
	}
	heap, err := node.Register(make([]byte, regionSize), readWrite)
	if err != nil {
		return err
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	err = out.Encode(exports{worker.Address(), alloc.Export(), heap.Export()})
	for command := ""; err == nil && in.Decode(&command) == nil; {
		for _, mem := range []*ucp.Memory{alloc, heap} {
			if command == "close" && err == nil {
				err = mem.Close()
			}
		}
		if err == nil {
			err = out.Encode(exports{Alloc: alloc.Bytes()[:dumpSize], Heap: heap.Bytes()[:dumpSize]})
		}
	}
	return errors.Join(err, node.Close())
}

const dumpSize = 64 << 10

// owner is the parent's handle on that process.
type owner struct {
	exports
	t       *testing.T
	process *os.Process
	in      io.Writer
	out     *json.Decoder
}

func startOwner(t *testing.T, env ...string) *owner {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append([]string{ownerVariable + "=1"}, env...), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have done so
		_ = cmd.Wait()
	})
	o := &owner{t: t, process: cmd.Process, in: in, out: json.NewDecoder(out)}
	require.NoError(t, o.out.Decode(&o.exports))
	return o
}

func (o *owner) ask(command string) (dump exports) {
	require.NoError(o.t, json.NewEncoder(o.in).Encode(command))
	require.NoError(o.t, o.out.Decode(&dump))
	return dump
}

func (o *owner) signal(s syscall.Signal) { require.NoError(o.t, o.process.Signal(s)) }

// stop returns once all of the owner's threads have stopped.
func (o *owner) stop() {
	o.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(o.process.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(o.t, err)
	require.True(o.t, status.Stopped())
}
