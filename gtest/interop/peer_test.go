//go:build interop

package interop_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	peerProgram = flag.String("peer", "", "the program built from testdata/peer.c")
	peerEnv     = flag.String("peer-env", "", "variables for every C program, such as UCX_PROTO_ENABLE=n")
)

const patience = 90 * time.Second

// cPeer is a running C program. If it fails, ctx ends.
type cPeer struct {
	t      *testing.T
	ctx    context.Context
	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
	// excused is a line that its library may log through no fault of ours.
	excused string
}

// startPeer runs the C peer. The argument "DIR" stands for its folder.
func startPeer(t *testing.T, n network, args ...string) *cPeer {
	t.Helper()
	limits := []string{*peerProgram, "-t", strconv.Itoa(int(patience.Seconds())), "-m", strconv.Itoa(n.largest)}
	return start(t, n, slices.Concat(limits, n.cArgs, args)...)
}

func start(t *testing.T, n network, command ...string) *cPeer {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &cPeer{t: t, ctx: ctx, dir: t.TempDir(), exited: make(chan struct{})}
	words := slices.Concat(n.launch, command)
	if i := slices.Index(words, "DIR"); i >= 0 {
		words[i] = p.dir
	}
	out, err := os.Create(filepath.Join(p.dir, "output"))
	require.NoError(t, err)
	defer func() { require.NoError(t, out.Close()) }()
	p.cmd = exec.CommandContext(ctx, words[0], words[1:]...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = slices.Concat([]string{"PATH=" + os.Getenv("PATH")}, strings.Fields(*peerEnv), n.cEnv), out, out
	require.NoError(t, p.cmd.Start())
	go func() {
		if p.err = p.cmd.Wait(); p.err != nil {
			cancel()
		}
		close(p.exited)
	}()
	t.Cleanup(func() {
		cancel()
		if <-p.exited; t.Failed() {
			t.Logf("%s: %v\n%s", words, p.err, p.output())
		}
	})
	return p
}

func (p *cPeer) output() string {
	out, _ := os.ReadFile(filepath.Join(p.dir, "output"))
	return string(out)
}

func (p *cPeer) until(what string, done func() bool) {
	p.t.Helper()
	for !done() {
		require.NoError(p.t, p.ctx.Err(), "waiting for %s", what)
		time.Sleep(2 * time.Millisecond)
	}
}

// line waits for a line of output that starts with prefix, and returns the rest.
func (p *cPeer) line(prefix string) (rest string) {
	p.t.Helper()
	p.until(prefix, func() (whole bool) {
		_, rest, _ = strings.Cut("\n"+p.output(), "\n"+prefix)
		rest, _, whole = strings.Cut(rest, "\n")
		return whole
	})
	return rest
}

// address waits for the C worker's address. role is "active" or "passive".
func (p *cPeer) address(role string) (address []byte) {
	p.t.Helper()
	p.until("the address", func() bool {
		address, _ = os.ReadFile(filepath.Join(p.dir, role+".addr"))
		return address != nil
	})
	return address
}

func (p *cPeer) publish(role string, address []byte) {
	p.t.Helper()
	path := filepath.Join(p.dir, role)
	require.NoError(p.t, os.WriteFile(path+".tmp", address, 0o600))
	require.NoError(p.t, os.Rename(path+".tmp", path+".addr"))
}

// passes waits for the program to end well, with no complaint from its library.
func (p *cPeer) passes() {
	p.t.Helper()
	<-p.exited
	require.NoError(p.t, p.err)
	require.Contains(p.t, p.output(), "PASS")
	require.NotRegexp(p.t, `UCX +(ERROR|WARN)`, p.unexcusedOutput())
}

func (p *cPeer) unexcusedOutput() string {
	lines := slices.DeleteFunc(strings.Split(p.output(), "\n"), func(line string) bool {
		return p.excused != "" && strings.Contains(line, p.excused)
	})
	return strings.Join(lines, "\n")
}
