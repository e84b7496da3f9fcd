package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func TestMain(m *testing.M) {
	if os.Getenv("HTTP_TEST_AS_PROGRAM") != "" {
		main()
	} else {
		m.Run()
	}
}

// site is a server in another process, and a client that has only shared memory.
type site struct {
	ctx    context.Context
	server *exec.Cmd
	url    string
	client *http.Client
}

func (s *site) program(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, "/proc/self/exe", args...)
	cmd.Env = []string{"HTTP_TEST_AS_PROGRAM=y", "UCX_NET_DEVICES=lo"}
	return cmd
}

func newSite(t *testing.T) *site {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := &site{ctx: ctx}
	s.server = s.program("serve", "127.0.0.1:0")
	s.server.Stderr = t.Output()
	stdout, err := s.server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.server.Start())
	t.Cleanup(func() { cancel(); _ = s.server.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	s.url = strings.TrimSpace(strings.TrimPrefix(line, "serving at "))

	node, err := ucp.NewContext(ucp.Options{Config: config.Options{Environ: []string{"UCX_TLS=shm"}, Files: []string{}}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	worker, err := node.NewWorker(ucp.WorkerOptions{})
	require.NoError(t, err)
	s.client = newClient(worker)
	return s
}

func (s *site) echo(t *testing.T, size int) {
	sent := make([]byte, size)
	rand.Read(sent)
	var got bytes.Buffer
	err := fetch(s.ctx, s.client, http.MethodPost, s.url+"/echo", bytes.NewReader(sent), &got)
	assert.True(t, err == nil && bytes.Equal(sent, got.Bytes()), "%d bytes came back as %d others: %v", size, got.Len(), err)
}

func TestKeepAlive(t *testing.T) {
	s := newSite(t)
	var reused []bool
	ctx := httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{
		GotConn: func(c httptrace.GotConnInfo) { reused = append(reused, c.Reused) },
	})
	for range 3 {
		require.NoError(t, fetch(ctx, s.client, http.MethodGet, s.url+"/debug/vars", nil, io.Discard))
	}
	require.Equal(t, []bool{false, true, true}, reused)
}

func TestALargeBodyShowsInTheCounters(t *testing.T) {
	const size = 16 << 20
	s := newSite(t)
	s.echo(t, size)
	out, err := s.program("get", s.url+"/debug/vars").Output()
	require.NoError(t, err)
	var vars struct{ UCX map[string]int }
	require.NoError(t, json.Unmarshal(out, &vars))
	require.Greater(t, vars.UCX["stream_bytes"], size)
}

func TestConcurrentRequests(t *testing.T) {
	s := newSite(t)
	var running sync.WaitGroup
	for i := range 16 {
		running.Go(func() {
			for j := range 8 {
				s.echo(t, i*j*1000)
			}
		})
	}
	running.Wait()
}

func TestShutdownFinishesARequest(t *testing.T) {
	s := newSite(t)
	body, more := io.Pipe()
	defer context.AfterFunc(s.ctx, func() { _ = more.Close() })()
	half := bytes.Repeat([]byte("x"), 64<<10) // more than the server buffers
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.url+"/echo", io.MultiReader(bytes.NewReader(half), body))
	require.NoError(t, err)
	response, err := s.client.Do(request)
	require.NoError(t, err)

	require.NoError(t, s.server.Process.Signal(os.Interrupt))
	for err == nil { // until the server takes no more
		err = fetch(s.ctx, s.client, http.MethodGet, s.url+"/debug/vars", nil, io.Discard)
	}
	require.NoError(t, s.ctx.Err())
	_, err = more.Write([]byte("end"))
	require.NoError(t, err)
	require.NoError(t, more.Close())
	got, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.True(t, bytes.Equal(append(half, "end"...), got))
	require.NoError(t, s.server.Wait())
}

func TestTheCommands(t *testing.T) {
	s := newSite(t)
	post := s.program("post", s.url+"/echo")
	post.Stdin = strings.NewReader("hello")
	out, err := post.Output()
	require.NoError(t, err)
	require.Equal(t, "hello", string(out))

	out, err = s.program("get", s.url+"/missing").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "404 Not Found")
	require.ErrorContains(t, run(s.ctx, []string{"get"}), "usage")
}
