package confined_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// socketPath is short, and in a folder in which any user may listen.
func socketPath(t *testing.T) string {
	folder, err := os.MkdirTemp("/tmp", "ucxgo") //nolint:usetesting // whose folders are long and private
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(folder)) })
	require.NoError(t, os.Chmod(folder, 0o777))
	return folder + "/a.sock"
}

// join dials a server that listens at path, and returns whom that has seen.
func (p *process) join(server *process, path string) *ucp.Process {
	p.do(order{Verb: "dial", Name: "unix:" + path})
	return server.do(order{Verb: "accept"}).Process
}

func (p *process) descriptors() int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Pid))
	require.NoError(p.t, err)
	return len(open)
}

func TestAUnixSocketBetweenProcesses(t *testing.T) {
	client, server, path := start(t).open(), start(t).open(), socketPath(t)
	listen := order{Verb: "listen", Name: "unix://" + path}
	server.do(listen)
	before := [2]int{client.descriptors(), server.descriptors()}
	require.Equal(t, &ucp.Process{PID: client.Pid, UID: os.Geteuid(), GID: os.Getegid()}, client.join(server, path))
	client.expect(server, best)
	server.expect(client, best)
	client.do(order{Verb: "close"})
	require.Contains(t, server.Ask(order{Verb: "await"}).Err, "the peer closed the endpoint")
	require.Eventually(t, func() bool { return before == [2]int{client.descriptors(), server.descriptors()} }, 20*time.Second, time.Millisecond)

	client.join(server, path)
	server.Kill()
	require.Regexp(t, ucs.ErrPeerFailed.Error()+".*its process ended", client.Ask(order{Verb: "await"}).Err)
	require.True(t, client.Ask(order{Verb: "dial", Name: "unix:" + path}).Unreachable)
	server = start(t).open()
	server.do(listen)
	client.join(server, path)
	client.Kill()
	require.Regexp(t, ucs.ErrPeerFailed.Error()+".*its process ended", server.Ask(order{Verb: "await"}).Err)
}

// Neither side may settle for a worse path.
func TestAUnixSocketOutOfDescriptors(t *testing.T) {
	client, server, path := start(t).open(), start(t).open(), socketPath(t)
	server.squeeze(order{Verb: "listen", Name: "unix:" + path}, func() {})
	dial := order{Verb: "dial", Name: "unix:" + path}
	client.squeeze(dial, func() {})
	client.expect(server, best)
	for room := 1; room <= 5; room++ {
		server.do(order{Verb: "descriptors", N: room})
		client.Tell(dial)
		time.Sleep(30 * time.Millisecond)
		server.do(lift)
		if a := client.hear(); a.Err != "" {
			requireLimit(t, a, "the peer is out of descriptors")
			client.do(dial)
		}
		client.expect(server, best)
	}
}
