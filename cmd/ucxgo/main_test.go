package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
)

const patience = time.Minute

// binary is the built command, with the race detector if the tests have it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ucxgo")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "ucxgo")
	out, err := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", race.Enabled), "-o", binary, ".").CombinedOutput()
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Printf("build the command: %v\n%s", err, out)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	if !assert.Eventually(t, func() bool { return strings.Contains(o.String(), text) }, patience, 2*time.Millisecond) {
		t.Fatalf("no %q in %q", text, o)
	}
}

type process struct {
	*exec.Cmd
	stdout, stderr output
}

// start runs a line such as "UCX_TLS=shm perftest -l", with no other setting but
// one that keeps tcp on loopback.
func start(t *testing.T, line string) *process {
	t.Helper()
	words := strings.Fields(line)
	first := slices.IndexFunc(append(words, ""), func(w string) bool { return !strings.Contains(w, "=") })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	p := &process{Cmd: exec.CommandContext(ctx, binary, words[first:]...)}
	p.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, words[:first]...)
	if strings.Contains(line, "perftest") && !strings.Contains(line, "--mock") &&
		(!strings.Contains(line, "UCX_TLS=") || strings.Contains(line, "tcp")) {
		p.Env = append([]string{"UCX_NET_DEVICES=lo"}, p.Env...)
	}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	t.Cleanup(cancel)
	require.NoError(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() }) // t.Context has killed it by then
	return p
}

func (p *process) succeeds(t *testing.T) (stdout, stderr string) {
	t.Helper()
	require.NoError(t, p.Wait(), "%s", &p.stderr)
	return p.stdout.String(), p.stderr.String()
}

// fails returns the one message, which must be the last on standard error. Its further lines
// are indented.
func (p *process) fails(t *testing.T, code int) string {
	t.Helper()
	require.Error(t, p.Wait())
	stderr := p.stderr.String()
	require.Equal(t, code, p.ProcessState.ExitCode(), stderr)
	_, message, found := strings.Cut("\n"+stderr, "\nucxgo: ")
	require.True(t, found, stderr)
	require.Regexp(t, `^.+\n(  .+\n)*$`, message)
	return message
}

func TestHelpAndVersion(t *testing.T) {
	for line, want := range map[string]string{
		"help":          `(?s)info.*perftest.*version`,
		"--help":        `Commands:`,
		"help perftest": `(?s)--zero-copy.*ucp_cswap`,
		"info -h":       `--json`,
		"version":       `^ucxgo \S+ go1\.\S+ linux/\w+.*\n$`,
		"--version":     `^ucxgo \S+ go1`,
		"help help":     `^Usage: ucxgo help \[COMMAND\]`,
	} {
		stdout, stderr := start(t, line).succeeds(t)
		assert.Regexp(t, want, stdout, line)
		assert.Empty(t, stderr, line)
	}
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	const get = "perftest -l -t ucp_get "
	for line, want := range map[string]string{
		"":                              "no command given",
		"bench":                         `unknown command "bench"`,
		"help bench":                    `unknown command "bench"`,
		"help info doctor":              `unexpected argument "doctor"`,
		"version 2":                     `unexpected argument "2"`,
		"info":                          "say what to show",
		"info -x":                       "-x",
		"info -d more":                  `unexpected argument "more"`,
		"info -c --json":                "--json goes with -d",
		"perftest --spawn":              "no test given",
		"perftest -l -t put":            "ucp_put_lat, ucp_put_bw",
		"perftest -l -t ucp_add -s 5":   "4 or 8 bytes",
		"perftest -p 65536":             "at most 65535",
		get + "--spawn":                 "only one of",
		get + "localhost":               "only one of",
		get + "--bind ::1":              "--bind is for a server",
		get + "-s 3x":                   "such as 8, 4k or 1M",
		get + "-s 0":                    "-s must be at least 1",
		get + "-s 900T":                 "too large",
		get + "-n 0":                    "-n must be at least 1",
		get + "-n -1":                   "whole number",
		get + "-O 100000":               "-O must be at most",
		get + "-T 0":                    "-T must be at least 1",
		get + "-T 2":                    "only with tag_bw, tag_sync_bw, ucp_am_bw",
		get + "-t tag_lat -T 2":         "-T does not go with tag_lat",
		get + "-t stream_bw -T 2":       "-T does not go with stream_bw",
		get + "-t tag_bw -T 1025":       "-T must be at most 1024",
		get + "-t tag_bw -T 2 --verify": "does not go with --verify",
		get + "-t tag_bw -T 2 -O 40000": "lower -T or -O",
		get + "-c x":                    "CPU numbers",
		get + "--memory gpu":            "alloc or heap",
	} {
		p := start(t, line)
		assert.Contains(t, p.fails(t, 2), want, line)
		assert.Empty(t, p.stdout.String(), line)
	}
}
