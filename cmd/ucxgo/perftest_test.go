package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/perf"
)

const forEver = " -n 1000000000000000 "

// allowedCPUs returns the CPUs that a thread, or with 0 the caller, may run on.
func allowedCPUs(t *testing.T, tid int) (cpus []int) {
	t.Helper()
	var set unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(tid, &set))
	for n := 0; len(cpus) < set.Count(); n++ {
		if set.IsSet(n) {
			cpus = append(cpus, n)
		}
	}
	return cpus
}

// listen starts a server on loopback, and returns its port.
func listen(t *testing.T, flags string) (server *process, port string) {
	t.Helper()
	server = start(t, flags+" --bind 127.0.0.1 -p 0")
	server.stderr.await(t, "\n")
	match := regexp.MustCompile(`127\.0\.0\.1:(\d+)`).FindStringSubmatch(server.stderr.String())
	require.NotNil(t, match, "%s", &server.stderr)
	return server, match[1]
}

// threads lists the ids of a process's threads.
func threads(t *testing.T, pid int) (tids []int) {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	require.NoError(t, err)
	for _, entry := range entries {
		tid, err := strconv.Atoi(entry.Name())
		require.NoError(t, err)
		tids = append(tids, tid)
	}
	return tids
}

// status returns the state and parent of a process, or "" if it is gone.
func status(pid string) (state string, parent int) {
	stat, err := os.ReadFile(filepath.Join("/proc", pid, "stat"))
	if err == nil {
		_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	}
	return state, parent
}

// spawnForEver starts an endless run, and returns the server's process id.
func spawnForEver(t *testing.T, flags string) (client *process, server int) {
	t.Helper()
	client = start(t, "perftest --spawn -v"+forEver+flags)
	client.stdout.await(t, "iterations")
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	for _, entry := range entries {
		if _, parent := status(entry.Name()); parent == client.Process.Pid {
			server, err = strconv.Atoi(entry.Name())
			require.NoError(t, err)
		}
	}
	require.NotZero(t, server)
	return client, server
}

func TestEveryTestOnEveryPath(t *testing.T) {
	for _, path := range []struct {
		name, line string
		emulated   bool
	}{
		{"mapped", "UCX_TLS=posix perftest --spawn --zero-copy", false},
		{"messages", "UCX_TLS=posix perftest --spawn --memory heap", true},
		{"self", "UCX_TLS=self perftest -l --zero-copy --memory heap", false},
	} {
		for _, test := range perf.Tests() {
			odd := " -s 20001"
			if strings.Contains(test.Summary, "atomic") {
				odd = " -s 4"
			}
			for _, flags := range []string{"", " --verify", " --verify -O 7" + odd} {
				t.Run(path.name+"/"+test.Name+flags, func(t *testing.T) {
					t.Parallel()
					stdout, stderr := start(t, path.line+" -fv -n 300 -w 10 -t "+test.Name+flags).succeeds(t)
					assert.Regexp(t, `^iterations,.*\n300(,\d+(\.\d+)?){7}\n$`, stdout)
					assert.Equal(t, path.emulated && !test.Messages(), strings.Contains(stderr, "emulated"), stderr)
					assert.Equal(t, flags != "", strings.Contains(stderr, "verified"), stderr)
					assert.Regexp(t, `transport (shm|self)/\S+, protocol \S`, stderr)
				})
			}
		}
	}
}

func TestGoroutinesShareAnEndpoint(t *testing.T) {
	for _, mode := range []string{"UCX_TLS=posix perftest --spawn", "UCX_TLS=tcp perftest --spawn", "UCX_TLS=self perftest -l"} {
		for _, flags := range []string{"tag_bw", "tag_bw -O 1", "tag_bw -s 100k", "tag_sync_bw", "ucp_am_bw", "ucp_am_bw -s 100k"} {
			t.Run(mode+" "+flags, func(t *testing.T) {
				t.Parallel()
				stdout, stderr := start(t, mode+" -fv -T 8 -n 50 -w 3 -t "+flags).succeeds(t)
				assert.Regexp(t, `^iterations,.*\n400(,\d+(\.\d+)?){7}\n$`, stdout)
				assert.Contains(t, stderr, ", 8 goroutines\n")
				assert.Regexp(t, `\nheap allocations while timed: \d+ in the client, \d+ in the server\n`, stderr)
			})
		}
	}
}

func TestEverySpinPolicyRuns(t *testing.T) {
	for _, policy := range []string{"auto", "always", "never"} {
		for _, mode := range []string{"UCX_TLS=posix perftest --spawn", "UCX_TLS=tcp perftest --spawn", "UCX_TLS=self perftest -l"} {
			_, stderr := start(t, mode+" -f -t tag_lat -n 20 -w 0 --verify --spin "+policy).succeeds(t)
			assert.Contains(t, stderr, "verified")
		}
	}
	assert.Contains(t, start(t, "perftest -l -t tag_lat --spin often").fails(t, 2), "auto, always or never")
}

func TestPostedPuts(t *testing.T) {
	for _, tls := range []string{"posix", "tcp"} {
		stdout, _ := start(t, "UCX_TLS="+tls+" perftest --spawn -f -v -t ucp_put_bw -n 300 -w 0 --post").succeeds(t)
		assert.Contains(t, stdout, "\n300,")
	}
	for _, other := range []string{"-t tag_bw", "-t ucp_put_lat", "-t ucp_put_bw -s 100000", "-t ucp_put_bw --verify"} {
		assert.Contains(t, start(t, "perftest -l --post "+other).fails(t, 2), "--post is for")
	}
}

// Puts to mapped memory give the server nothing to do, so only polling takes its CPU.
func TestSpinReachesTheServer(t *testing.T) {
	_, server := spawnForEver(t, "-t ucp_put_bw --zero-copy --spin always")
	used := func() time.Duration {
		const schedClock = 2 // CPUCLOCK_SCHED, as in clock_getcpuclockid(3)
		var clock unix.Timespec
		require.NoError(t, unix.ClockGettime(int32(^server<<3|schedClock), &clock))
		return time.Duration(clock.Nano())
	}
	before := used()
	for end := time.Now().Add(patience); used()-before < 100*time.Millisecond; time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "the server does not poll")
	}
}

func TestFiguresAgree(t *testing.T) {
	stdout, stderr := start(t, "perftest --spawn -t ucp_put_bw -s 1M -n 20 -w 1 -fv --verify --zero-copy").succeeds(t)
	assert.Contains(t, stderr, "1048576 bytes")
	assert.Contains(t, stderr, " 0 bytes staged")
	rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 2)
	figure := map[string]float64{}
	for i, name := range rows[0] {
		figure[name], err = strconv.ParseFloat(rows[1][i], 64)
		require.NoError(t, err)
	}
	assert.InEpsilon(t, 1e6/figure["overall_lat"], figure["overall_bw"], 0.01)
	assert.InDelta(t, figure["overall_bw"], figure["overall_mr"], 0.51)
}

func TestZeroCopyRefusesEmulation(t *testing.T) {
	const run = " -n 10 --memory heap -t ucp_put_lat"
	p := start(t, "UCX_TLS=posix perftest --spawn --zero-copy"+run)
	assert.Regexp(t, "(?s)no zero-copy path.*--zero-copy", p.fails(t, 1))
	assert.Empty(t, p.stdout.String())
	assert.NotContains(t, p.stderr.String(), "emulated")

	server, port := listen(t, "UCX_TLS=posix perftest --zero-copy")
	client := start(t, "UCX_TLS=posix perftest 127.0.0.1 -p "+port+run)
	assert.Regexp(t, "the server failed: .*no zero-copy path", client.fails(t, 1))
	assert.Contains(t, server.fails(t, 1), "no zero-copy path")
}

func TestServerIgnoresStraysAndServesOneRun(t *testing.T) {
	server, port := listen(t, "perftest -t ucp_get")
	assert.Contains(t, start(t, "perftest --bind 127.0.0.1 -p "+port).fails(t, 1), "address already in use")
	for _, junk := range []string{"", "GET / HTTP/1.0\r\n\r\n"} {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		require.NoError(t, err)
		_, err = conn.Write([]byte(junk))
		require.NoError(t, err)
		require.NoError(t, conn.Close())
	}
	stdout, _ := start(t, "perftest 127.0.0.1 -t ucp_put_lat -n 100 --verify -p "+port).succeeds(t)
	assert.Regexp(t, `(?s)latency \(usec\).*\nFinal: +100 `, stdout)
	_, stderr := server.succeeds(t)
	assert.Regexp(t, `(?s)ignoring.*ignoring.*serving ucp_put_lat`, stderr)
}

func TestClientWithoutServer(t *testing.T) {
	t.Parallel()
	// A bound socket that does not listen keeps the port from anyone else.
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Close(fd)) }()
	require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	name, err := unix.Getsockname(fd)
	require.NoError(t, err)
	client := start(t, fmt.Sprint("perftest 127.0.0.1 -t ucp_get -p ", name.(*unix.SockaddrInet4).Port))
	assert.Regexp(t, "connection refused.*--spawn", client.fails(t, 1))
}

func TestClientNoticesDeadServer(t *testing.T) {
	for _, test := range []string{"ucp_put_lat", "ucp_put_bw", "ucp_get --verify", "ucp_fadd", "tag_bw -T 8"} {
		client, server := spawnForEver(t, "-t "+test)
		require.NoError(t, unix.Kill(server, unix.SIGKILL))
		assert.Regexp(t, "lost the server|peer failed", client.fails(t, 1), test)
	}
}

func TestServerNoticesDeadClient(t *testing.T) {
	for _, test := range []string{"ucp_put_lat", "ucp_get"} {
		server, port := listen(t, "perftest")
		client := start(t, "perftest 127.0.0.1 -v -p "+port+forEver+"-t "+test)
		client.stdout.await(t, "iterations")
		require.NoError(t, client.Process.Kill())
		assert.Regexp(t, "lost the client|peer failed", server.fails(t, 1), test)
	}
}

func TestSpawnedServerDiesWithItsParent(t *testing.T) {
	client, server := spawnForEver(t, "-t ucp_put_lat")
	require.NoError(t, unix.Kill(server, unix.SIGSTOP)) // so that it cannot leave of its own accord
	require.NoError(t, client.Process.Kill())
	assert.Eventually(t, func() bool {
		state, _ := status(strconv.Itoa(server))
		return state == "" || state == "Z"
	}, patience, time.Millisecond)
}

func TestPinningAndProgress(t *testing.T) {
	t.Parallel()
	cpus := allowedCPUs(t, 0)
	first, last := cpus[0], cpus[len(cpus)-1]
	client, server := spawnForEver(t, fmt.Sprintf("-t ucp_get -c %d,%d", first, last))
	for pid, want := range map[int]int{client.Process.Pid: first, server: last} {
		for _, tid := range threads(t, pid) {
			assert.Equal(t, []int{want}, allowedCPUs(t, tid))
		}
	}
	client.stdout.await(t, "overall_mr\n")
	assert.Eventually(t, func() bool { return strings.Count(client.stdout.String(), "\n") >= 2 }, patience, 10*time.Millisecond)

	absent := start(t, fmt.Sprintf("perftest -l -t ucp_get -c %d,1023", first))
	assert.Contains(t, absent.fails(t, 1), "cannot run on CPU")
}

func TestGoroutinesShowProgress(t *testing.T) {
	t.Parallel()
	client, _ := spawnForEver(t, "-t tag_bw -T 4")
	row := regexp.MustCompile(`\n[1-9]\d*(,\d+(\.\d+)?){7}\n`)
	assert.Eventually(t, func() bool { return row.MatchString(client.stdout.String()) }, patience, 10*time.Millisecond)
}

func TestPingPongOnOneCPU(t *testing.T) {
	for _, flags := range []string{"--spawn", "--spawn --memory heap", "-l --memory heap"} {
		start(t, fmt.Sprintf("UCX_TLS=posix perftest -t ucp_put_lat -n 100 -w 0 -c %d %s", allowedCPUs(t, 0)[0], flags)).succeeds(t)
	}
}
