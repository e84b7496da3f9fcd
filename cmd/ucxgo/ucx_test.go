package main

import (
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatDoesNotGoWithUCX(t *testing.T) {
	const client = "perftest --ucx 127.0.0.1 -t tag_bw "
	for line, want := range map[string]string{
		"perftest --ucx -l -t tag_bw":      "does not go with --spawn or -l",
		"perftest --ucx --spawn -t tag_bw": "does not go with --spawn or -l",
		"perftest --ucx -b sizes":          "-b does not go with --ucx",
		client + "-b sizes":                "-b does not go with --ucx",
		client + "-T 2":                    "-T does not go with --ucx",
		client + "--verify":                "--verify does not go with --ucx",
	} {
		err := run(strings.Fields(line), io.Discard, io.Discard)
		require.ErrorAs(t, err, new(usageError), line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestUCXBetweenTwoOfOurs(t *testing.T) {
	t.Parallel()
	for _, flags := range [][2]string{{"--ucx", ""}, {"", "--ucx"}, {"--ucx", "--ucx"}} {
		server, port := listen(t, "perftest "+flags[0])
		client := start(t, "perftest 127.0.0.1 -t tag_lat -p "+port+" "+flags[1])
		assert.Regexp(t, "^the server failed: .*both ucxgo.*--ucx.*\n$", client.fails(t, 1), flags)
		assert.Contains(t, server.fails(t, 1), "both ucxgo", flags)
	}
}

func TestRecordedUCXClientsAreTurnedAway(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, release, want string }{
		{"", "1.22-put", "start this server with --ucx"},
		{"--ucx", "1.13", "not ucx_perftest 1.22.*1.19 or older"},
		{"--ucx", "1.20", "not ucx_perftest 1.22.*it is 1.20"},
		{"--ucx", "1.22-put", "lost the client"},
	} {
		opening, err := os.ReadFile("internal/cperf/testdata/" + c.release + ".bin")
		require.NoError(t, err)
		if c.want == "lost the client" {
			opening = opening[:600] // without the offer, whose address is of no worker of this test
		}
		server, port := listen(t, "perftest "+c.flags)
		for _, sent := range []string{"GET / HTTP/1.0\r\n\r\n", string(opening)} {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			require.NoError(t, err)
			_, err = io.WriteString(conn, sent)
			require.NoError(t, err)
			require.NoError(t, conn.Close())
		}
		assert.Regexp(t, c.want, server.fails(t, 1))
		assert.Regexp(t, "ignoring .*speaks neither", server.stderr.String())
	}
}
