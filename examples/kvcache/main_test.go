package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	patience  = time.Minute
	asProgram = "KVCACHE_TEST_AS_PROGRAM=y"
	anyPort   = "127.0.0.1:0"
)

func TestMain(m *testing.M) {
	if name, _, _ := strings.Cut(asProgram, "="); os.Getenv(name) != "" {
		main()
		return
	}
	m.Run()
}

// process is a running kvcache.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	stdout  *bufio.Scanner
	metrics string
}

func start(t *testing.T, args ...string) *process {
	return startWith(t, "KVCACHE_SECRET="+t.Name(), args...)
}

func startWith(t *testing.T, variable string, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	cmd := exec.CommandContext(ctx, "/proc/self/exe", append(args, "-metrics", anyPort)...)
	cmd.Env, cmd.Stderr = []string{asProgram, variable}, t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })
	p := &process{t: t, cmd: cmd, stdout: bufio.NewScanner(stdout)}
	p.metrics = p.line("counters at ")
	return p
}

// line returns what follows prefix on the next line.
func (p *process) line(prefix string) string {
	require.True(p.t, p.stdout.Scan(), "the process ended without saying %q", prefix)
	require.Regexp(p.t, "^"+prefix, p.stdout.Text())
	return strings.TrimPrefix(p.stdout.Text(), prefix)
}

func (p *process) get(path string) []byte {
	response, err := http.Get(p.metrics + path)
	require.NoError(p.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	require.NoError(p.t, response.Body.Close())
	return body
}

type counters struct {
	Clients, Notices int
	UCX              map[string]uint64
}

func (p *process) counters() (c counters) {
	require.NoError(p.t, json.Unmarshal(p.get("/debug/vars"), &c))
	return c
}

// survive runs a bench while its server is killed, restarted, stopped in good order
// and restarted. It returns the bench's counters, and its report.
func survive(t *testing.T, serverOptions, benchOptions string) (map[string]uint64, string) {
	const serving, goroutines = "serving 4096 blocks at ", 8
	server := start(t, "serve", "-address", anyPort, "-ucx", serverOptions)
	address := server.line(serving)
	// The server's end of this connection outlives it, and keeps others off the port.
	holder, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer func() { require.NoError(t, holder.Close()) }()

	bench := start(t, "bench", "-address", address, "-ucx", benchOptions,
		"-goroutines", fmt.Sprint(goroutines), "-batch", "2", "-time", "1h", "-timeout", patience.String())
	awaitTraffic := func() {
		for end := time.Now().Add(patience); server.counters().Notices < 4*goroutines; time.Sleep(20 * time.Millisecond) {
			require.True(t, time.Now().Before(end), "the server gets no notices")
		}
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		awaitTraffic()
		require.Equal(t, 1, server.counters().Clients, "the goroutines share a connection")
		require.NoError(t, server.cmd.Process.Signal(signal))
		require.Equal(t, signal == syscall.SIGKILL, server.cmd.Wait() != nil)
		server = start(t, "serve", "-address", address, "-ucx", serverOptions)
		server.line(serving)
	}
	awaitTraffic()

	moved := bench.counters().UCX
	assert.Zero(t, moved["emulated_bytes"]+moved["staged_bytes"]+moved["registered_bytes"], moved)
	assert.Contains(t, string(bench.get("/metrics")), "# TYPE ucx_emulated_bytes_total counter\nucx_emulated_bytes_total 0\n")
	require.NoError(t, bench.cmd.Process.Signal(syscall.SIGINT))
	report := bench.line("wrote, read and verified ")
	require.NoError(t, bench.cmd.Wait())
	require.Regexp(t, "reconnects: 2$", report)
	return moved, report
}

func TestRestartsOverSharedMemory(t *testing.T) {
	moved, report := survive(t, "TLS=sm", "TLS=sm")
	require.Regexp(t, `blocks over shm\S*: `, report)
	require.Greater(t, moved["mapped_bytes"], uint64(blockSize))
	require.Zero(t, moved["zero_copy_bytes"])
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"":                    "usage",
		"fetch":               "usage",
		"serve now":           "unexpected arguments",
		"serve -ucx TLS":      "invalid argument",
		"bench -goroutines 0": "must be positive",
		"bench -batch 257":    "at most 4096",
	} {
		require.ErrorContains(t, run(t.Context(), strings.Fields(args), isolated("UCX_TLS=shm"), io.Discard), want, args)
	}
}
