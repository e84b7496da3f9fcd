package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeBatch(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func TestFlagsOfUCXAreRefusedWithWhatWeLack(t *testing.T) {
	const test = "perftest -l -t tag_bw "
	for line, want := range map[string]string{
		"perftest -t put_lat": "lacks UCT tests; the nearest is -t ucp_put_lat",
		"perftest -l -D zcopy -m cuda -t put_bw -x rc_verbs -d mlx5_0:1": "-t ucp_put_bw, with UCX_TLS=rc_v UCX_NET_DEVICES=mlx5_0:1",
		"perftest -m cuda":    "-m cuda: ucxgo lacks GPU",
		test + "-m host,rocm": "lacks GPU",
		test + "-P 1":         "lacks an MPI mode",
		test + "-T 32:4":      "lacks tests that run on a GPU",
		test + "-D iov":       "lacks scatter-gather",
		test + "-s 16,48":     "lacks scatter-gather",
		test + "-fB":          "-B: ucxgo lacks on-demand paging",
		test + "-r recv_data": "lacks streams that lend",
		test + "-E nap":       "want poll or sleep",
		test + "-R 101":       "-R must be",
		test + "-H 33k":       "-H must be at most",
		test + "-b " + writeBatch(t, "gpu", "a\nb -m cuda"): "gpu:2: -m cuda",
		test + "-b " + writeBatch(t, "bare", "-s 8"):        "bare:1: a line starts with a name",
		test + "-b " + writeBatch(t, "port", "a -p 1"):      "port:1: unknown shorthand flag",
		test + "-b " + writeBatch(t, "empty", "# a"):        "has no test",
		"info -ds":      "-s: ucxgo lacks a report",
		"info -e -u td": "lacks the others",
		"info -t tcp":   "-t goes with -d",
		"info -e -P x":  "-P must be",
	} {
		err := run(strings.Fields(line), io.Discard, io.Discard)
		require.ErrorAs(t, err, new(usageError), line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestPerftestTakesTheFlagsOfUCX(t *testing.T) {
	stdout, stderr := start(t, "UCX_TLS=self perftest -lf -t tag_bw -n 1000 -w 0 -m host,host -D contig -M multi -P 0 -E sleep -Iez6Xq -N -R 99 -x tcp").succeeds(t)
	assert.Regexp(t, `(?s)99\.0%ile.* 1,000 `, stdout)
	assert.Contains(t, stderr, "no effect on tag_bw, as in UCX; set UCX_TLS=tcp\n")
}

func TestOneServerServesABatch(t *testing.T) {
	t.Parallel()
	tests := writeBatch(t, "tests", "\ufeff# kinds\r\nwild -t tag_bw -C\r\n\r\nlate -t tag_bw -U # claimed\r\nam -t ucp_am_lat -H 64 -y\r\n")
	sizes := writeBatch(t, "sizes", "  8 -s 8\n4k -s 4096 -n 7")
	server, port := listen(t, "UCX_TLS=posix perftest -b "+sizes)
	stdout, _ := start(t, "UCX_TLS=posix perftest 127.0.0.1 -fv -n 50 -w 0 --verify -p "+port+" -b "+tests+" -b "+sizes).succeeds(t)
	assert.Regexp(t, `^tests,sizes,iterations,.*\nwild,8,50,.*\nwild,4k,7,.*\nlate,8,50,.*\nlate,4k,7,.*\nam,8,50,.*\nam,4k,7,.*\n$`, stdout)
	server.succeeds(t)
}

func TestInfoTakesTheFlagsOfUCX(t *testing.T) {
	for line, want := range map[string]string{
		"UCX_TLS=rc info -vaCF tls":                             `^ucxgo .*\nUCX_TLS=rc\n$`,
		"info -Cf -F RNDV_THRESH":                               `^\n(#.*\n)+# UCX_RNDV_THRESH=.*\n$`,
		"info -n 5 -N 2 -F NUM_":                                `^UCX_NUM_EPS=5\nUCX_NUM_PPN=2\n`,
		"UCX_NET_DEVICES=lo info -d -t sm":                      `^Transports:\n +shm .*\n +cma .*\n$`,
		"UCX_RNDV_THRESH=1000 info -u trw -epw -D shm -P intra": `^Transports:\n +shm .*\n +cma .*\nEndpoint.*\n +send +0\.\.999 +eager over shm.*\n +send +1000\.\.`,
		"UCX_NET_DEVICES=lo info -e -P inter":                   `put +1\.\.\d+ +messages over tcp/lo \(emulated\)`,
		"info -e -P inter --mock " + sampleHosts + "roce.json":  `get +1\.\.8192 +staged over rc_mlx5/mlx5_0:1`,
	} {
		stdout, stderr := start(t, line).succeeds(t)
		assert.Regexp(t, want, stdout, line)
		assert.Empty(t, stderr, line)
	}
	assert.Contains(t, start(t, "UCX_TLS=self info -d -t dc_mlx5").fails(t, 1), "ucxgo lacks this transport")
}
