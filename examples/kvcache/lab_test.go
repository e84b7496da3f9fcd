//go:build rdmalab

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLabRestartsOverSoftRoCE(t *testing.T) {
	host, _ := os.Hostname()
	require.Equal(t, "rdma-lab", host, "run this with make test-rdma")
	const options = "TLS=rc_verbs,ud_verbs,PEER_TIMEOUT=4s,NET_DEVICES="
	moved, report := survive(t, options+"rxe1:1", options+"rxe0:1")
	t.Log(report)
	require.Contains(t, report, "blocks over rc_verbs/rxe0:1: ")
	require.Greater(t, moved["zero_copy_bytes"], uint64(blockSize))
	require.Zero(t, moved["mapped_bytes"])
}
