//go:build interop

package interop_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var allPerftests = flag.Bool("all-perftests", false, "run all of ucx_perftest's tests in the lab, which takes minutes")

var perftests = strings.Fields(`tag_lat tag_bw tag_sync_lat tag_sync_bw ucp_am_lat ucp_am_bw stream_lat stream_bw
	ucp_put_lat ucp_put_bw ucp_get ucp_add ucp_fadd ucp_swap ucp_cswap`)

// match is ucxgo perftest and a ucx_perftest, on their default port.
type match struct {
	network
	program string // C's
	goFlags string // beside the run's
}

// perftestOn returns a match with the ucx_perftest that make test-interop puts beside the C peer.
func perftestOn(t *testing.T, n network) match {
	t.Helper()
	m := match{n, filepath.Join(filepath.Dir(*peerProgram), "ucx_perftest"), "--ucx"}
	if isOtherRelease(t, m.program) {
		t.Skip("perftest --ucx needs UCX 1.22")
	}
	// C's default way of hooking mmap only adds 0.4 s to each start.
	m.cEnv = append(slices.Clip(m.cEnv), "UCX_MEM_MMAP_HOOK_MODE=reloc")
	return m
}

func isOtherRelease(t *testing.T, program string) bool {
	t.Helper()
	program, err := filepath.EvalSymlinks(program)
	require.NoError(t, err)
	version, err := exec.Command("env", "UCX_MEM_EVENTS=n", filepath.Join(filepath.Dir(program), "ucx_info"), "-v").Output()
	require.NoError(t, err)
	return !strings.Contains(string(version), " 1.22.")
}

// begin starts a server, and then a client with the flags of the run.
func (m match) begin(t *testing.T, goIsClient bool, flags string) (ours, theirs *cPeer) {
	t.Helper()
	startGo := func(flags string) *cPeer {
		ucxgo := filepath.Join(filepath.Dir(*peerProgram), "ucxgo")
		return start(t, network{cEnv: m.goEnv}, append([]string{ucxgo, "perftest"}, strings.Fields(m.goFlags+" "+flags)...)...)
	}
	startC := func(flags string) *cPeer {
		return start(t, m.network, append([]string{m.program}, strings.Fields(flags)...)...)
	}
	if flags = "127.0.0.1 -v " + flags; !goIsClient {
		ours = startGo("")
		ours.line("waiting for a client")
		return ours, startC(flags)
	}
	theirs = startC("")
	theirs.until("C to listen", func() bool {
		sockets, _ := os.ReadFile("/proc/net/tcp")
		return strings.Contains(string(sockets), ":3419 00000000:0000 0A") // port 13337
	})
	return startGo(flags), theirs
}

// passes runs 20 iterations, and returns what ucxgo printed.
func (m match) passes(t *testing.T, goIsClient bool, flags string) string {
	t.Helper()
	ours, theirs := m.begin(t, goIsClient, "-f -n 20 -w 3 -t "+flags)
	for _, p := range []*cPeer{ours, theirs} {
		<-p.exited
		require.NoError(t, p.err)
	}
	assert.Regexp(t, `(?m)^ *20(,\d+(\.\d+)?){7}$`, ours.output()+theirs.output())
	assert.Contains(t, ours.output(), "transport "+m.transport)
	assert.NotRegexp(t, `UCX +ERROR`, theirs.output())
	return ours.output()
}

// fails requires that both programs end by themselves, and ucxgo with this message.
func (m match) fails(t *testing.T, goIsClient bool, flags, want string) {
	t.Helper()
	ours, theirs := m.begin(t, goIsClient, "-n 20 -t "+flags)
	<-ours.exited
	<-theirs.exited
	assert.Equal(t, 1, ours.cmd.ProcessState.ExitCode())
	assert.Regexp(t, "(?s)ucxgo: .*"+want, ours.output())
	assert.Positive(t, theirs.cmd.ProcessState.ExitCode(), "C must exit, and not by a signal")
}

func inBothRoles(t *testing.T, name string, test func(t *testing.T, goIsClient bool)) {
	t.Run(name+"/GoClient", func(t *testing.T) { test(t, true) })
	t.Run(name+"/GoServer", func(t *testing.T) { test(t, false) })
}

func TestPerftest(t *testing.T) {
	m := perftestOn(t, loopback)
	for _, flags := range slices.Concat(perftests, []string{
		"tag_bw -s 1048576 -e -O 3", "tag_lat -s 300000 -C -U -E sleep", "ucp_am_bw -s 100000 -H 64 -y -z", "stream_bw -s 500000",
		"ucp_put_lat -s 100000", "ucp_put_bw -s 1", "ucp_get -s 200000 -O 8", "ucp_cswap -s 4 -O 8", "ucp_add -s 4 -w 0",
	}) {
		inBothRoles(t, flags, func(t *testing.T, goIsClient bool) {
			rma := strings.HasPrefix(flags, "ucp_") && !strings.HasPrefix(flags, "ucp_am")
			assert.Equal(t, rma, strings.Contains(m.passes(t, goIsClient, flags), "(emulated)"))
		})
	}
	for _, flags := range []string{"ucp_put_bw -s 16,48", "tag_lat -s 100000,200000 -D iov,iov", "stream_lat -r recv_data"} {
		t.Run(flags, func(t *testing.T) { m.passes(t, false, flags) })
	}
}

func TestPerftestRefusals(t *testing.T) {
	m := perftestOn(t, loopback)
	batch := func(lines string) string {
		file := filepath.Join(t.TempDir(), "batch")
		require.NoError(t, os.WriteFile(file, []byte(lines), 0o600))
		return file
	}
	for flags, want := range map[string]string{
		"tag_bw -T 2":                        "has -T 2",
		"tag_bw -m cuda":                     "has -m",
		"put_bw -x posix -d memory":          "lacks UCT tests",
		"ucp_put_bw -s 8,8 -D iov":           "has -D iov",
		"tag_bw -b " + batch("a -s 1\n"):     "has -b",
		"tag_bw -b " + batch("a -s 64\nb\n"): "has -b",
	} {
		t.Run(want, func(t *testing.T) { m.fails(t, false, flags, want) })
	}
	inBothRoles(t, "AtomicsWithErrorHandling", func(t *testing.T, goIsClient bool) { m.fails(t, goIsClient, "ucp_fadd -e", "leave -e out") })
	m.goFlags = "--ucx --zero-copy"
	inBothRoles(t, "ZeroCopy", func(t *testing.T, goIsClient bool) { m.fails(t, goIsClient, "ucp_get", "leave out --zero-copy") })
	m.goFlags = ""
	inBothRoles(t, "Forgotten", func(t *testing.T, goIsClient bool) { m.fails(t, goIsClient, "tag_bw", "--ucx") })
}

func TestPerftestOfAnOlderRelease(t *testing.T) {
	m := match{loopback, "/usr/bin/ucx_perftest", "--ucx"}
	if _, err := os.Stat(m.program); os.Getenv("CI") == "" && (err != nil || !isOtherRelease(t, m.program)) {
		t.Skip("needs Debian 12's ucx-utils")
	}
	inBothRoles(t, "UCP", func(t *testing.T, goIsClient bool) { m.fails(t, goIsClient, "tag_bw", `ucx_perftest 1\.22`) })
	m.fails(t, false, "put_bw -x posix -d memory", "1.19 or older")
}

func TestPerftestNoticesAKilledPeer(t *testing.T) {
	m := perftestOn(t, loopback)
	for _, test := range []string{"stream_lat", "ucp_get"} {
		inBothRoles(t, test, func(t *testing.T, goIsClient bool) {
			ours, theirs := m.begin(t, goIsClient, "-w 0 -n 1000000000 -t "+test)
			ours.line(test + ": ")
			require.NoError(t, theirs.cmd.Process.Kill())
			<-ours.exited
			assert.Regexp(t, "ucxgo: .*(lost the|peer failed)", ours.output())
		})
	}
}

func TestLabPerftest(t *testing.T) {
	m := perftestOn(t, lab(t, "rc_verbs", "rxe0:1", "rxe1:1"))
	if !*allPerftests {
		m.passes(t, true, "ucp_get")
		m.passes(t, true, "tag_bw -s 70000")
		m.passes(t, false, "ucp_put_bw")
		m.passes(t, false, "ucp_am_lat")
		return
	}
	for _, test := range perftests {
		inBothRoles(t, test, func(t *testing.T, goIsClient bool) { m.passes(t, goIsClient, test) })
	}
}
