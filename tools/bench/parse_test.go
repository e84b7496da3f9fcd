package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	csvHeader = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
	fastRun   = csvHeader + "1000,0.020,0.016,0.016,488.28,488.28,64000000,64000000\n"
	slowRun   = csvHeader + "10,465.321,474.779,474.779,2106.24,2106.24,2106,2106\n"
)

func notes(path string) string {
	return "tag_bw: 8 bytes, window 32, alloc memory, transport " + path +
		"\n0 bytes staged\nheap allocations while timed: 3 in the client, 40 in the server\n"
}

func TestParseOurs(t *testing.T) {
	shm, good := row{transport: "shm"}, notes("shm/memory, protocol eager")
	r, err := parseOurs(shm, fastRun, good)
	require.NoError(t, err)
	assert.Equal(t, reading{0.015625, 1000, 3, 40}, r, "a short time comes from the rate")
	r, err = parseOurs(shm, slowRun, good)
	require.NoError(t, err)
	assert.Equal(t, reading{474.779, 10, 3, 40}, r)

	for _, bad := range []string{"", csvHeader, csvHeader + "10,1,1,1\n", csvHeader + "10,0,0,0,0,0,0,0\n", csvHeader + "1,0,0,0,0,0,+Inf,+Inf\n"} {
		_, err = parseOurs(shm, bad, good)
		require.ErrorContains(t, err, "no result", bad)
	}
	_, err = parseOurs(shm, fastRun, "transport shm/memory, protocol eager\n")
	require.ErrorContains(t, err, "no count of allocations")
}

func TestOnlyTheRowsPathCounts(t *testing.T) {
	shm, tcpPut := row{transport: "shm", test: "ucp_put_bw"}, row{transport: "tcp", test: "ucp_put_bw"}
	require.NoError(t, checkPath(shm, notes("shm/memory+cma/memory, protocol rendezvous")))
	require.NoError(t, checkPath(tcpPut, notes("tcp/lo, protocol messages (emulated)")))
	for _, path := range []string{"tcp/lo, protocol eager", "shm/memory+tcp/lo, protocol eager", "shm/memory, protocol messages (emulated)"} {
		require.ErrorContains(t, checkPath(shm, notes(path)), path)
	}
	require.Error(t, checkPath(tcpPut, notes("cma/memory, protocol messages (emulated)")))
	require.Error(t, checkPath(shm, ""))
}

func TestParseTime(t *testing.T) {
	r, err := parseTime("0.115000 66.36 8698476\n")
	require.NoError(t, err)
	assert.Equal(t, reading{usec: 0.115}, r)
	for _, bad := range []string{"", "0 0 0", "-1", "NaN", "Inf", "failed"} {
		_, err := parseTime(bad)
		require.Error(t, err, bad)
	}
}
