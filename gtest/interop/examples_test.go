//go:build interop

package interop_test

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

// The programs that UCX's packages ship lie beside the peer. These files play their other side.

// example is our side of a run of such a program.
type example struct {
	*side
	c          *cPeer
	cEnv       []string
	host, port string
}

// release returns the minor version of the programs, which is 22 for UCX 1.22.
func release(t *testing.T) int {
	info := run(t, []string{"env", noMemoryHooks, besidePeer("ucx_info")}, "-v")
	minor, err := strconv.Atoi(regexp.MustCompile(`\b1\.(\d+)\.\d`).FindStringSubmatch(info)[1])
	require.NoError(t, err)
	return minor
}

func besidePeer(program string) string { return filepath.Join(filepath.Dir(*peerProgram), program) }

var lastPort atomic.Int32

// newExample picks a port that is unused in our namespace, and below those that its kernel picks.
func newExample(t *testing.T, host string, mode ucp.CErrorMode) *example {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	var env []string
	if strings.Contains(host, ":") {
		if release(t) < 14 {
			t.Skip("this release has no IPv6 on loopback")
		}
		env = append(env, "UCX_TCP_AF_PRIO=inet6")
	}
	s := &side{Assertions: require.New(t), t: t, ctx: ctx, node: gtest.NewNode(t, options(loopback, env...))}
	var err error
	s.worker, err = s.node.Context.NewWorker(ucp.WorkerOptions{CErrorMode: mode})
	s.NoError(err)
	return &example{side: s, cEnv: env, host: host, port: strconv.Itoa(20000 + int(lastPort.Add(1)))}
}

func (x *example) hostPort() string { return net.JoinHostPort(x.host, x.port) }

func (x *example) launch(program string, args ...string) {
	n := network{launch: []string{"stdbuf", "-oL"}, cEnv: append([]string{noMemoryHooks}, x.cEnv...)}
	command := []string{besidePeer(program), "-p", x.port}
	if strings.Contains(x.host, ":") {
		command = append(command, "-6")
	}
	x.c = start(x.t, n, append(command, args...)...)
}

// prints waits until the program has printed some text count times.
func (x *example) prints(count int, text string) {
	x.c.until(text[:min(len(text), 40)], func() bool { return strings.Count(x.c.output(), text) >= count })
}

// quiet checks that the program's library has not complained.
func (x *example) quiet() { x.NotRegexp(`UCX +(ERROR|WARN)`, x.c.output()) }

func (x *example) succeeds() {
	<-x.c.exited
	x.NoError(x.c.err)
	x.quiet()
}

func (x *example) dial() *ucp.Endpoint {
	ep, err := x.worker.Dial(x.ctx, x.hostPort())
	x.NoError(err)
	return ep
}

// accept launches a client.
func (x *example) accept(program string, args ...string) *ucp.Endpoint {
	l, err := x.worker.Listen(x.hostPort())
	x.NoError(err)
	x.launch(program, args...)
	ep, err := l.Accept(x.c.ctx)
	x.NoError(err)
	return ep
}

func (x *example) write(to net.Conn, data []byte) {
	_, err := to.Write(data)
	x.NoError(err)
}

func (x *example) readFull(from net.Conn, size int) []byte {
	deadline, _ := x.ctx.Deadline()
	x.NoError(from.SetReadDeadline(deadline))
	data := make([]byte, size)
	_, err := io.ReadFull(from, data)
	x.NoError(err)
	return data
}

// cString returns size bytes, which repeat some letters and end with a zero.
func cString(letters string, size int) []byte {
	return append([]byte(strings.Repeat(letters, size/len(letters)+1)[:size-1]), 0)
}

// What the examples send, and what we do.
const theirLetters, ourLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "written in Go "
