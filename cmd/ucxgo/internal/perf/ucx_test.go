package perf

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func TestUCXClientLeavesABadServer(t *testing.T) {
	opts := ucp.Options{Config: config.Options{Environ: []string{"UCX_TLS=tcp", "UCX_NET_DEVICES=lo"}, Files: []string{}}}
	usual := ucxPatience
	t.Cleanup(func() { ucxPatience = usual })
	for want, answer := range map[string][]byte{
		"did not answer within":               nil,
		"does not speak the protocol":         []byte("HTTP/1.1 400 Bad Request\r\n"),
		`sent "barrier" in place of "offer"`:  (&cperf.Step{Kind: cperf.KindBarrier}).Encode(),
		"invalid argument":                    (&cperf.Step{Kind: cperf.KindOffer, Address: []byte("junk")}).Encode(),
		"lost the server: it closed the conn": {99, 0, 0, 0, 0, 0},
	} {
		if ucxPatience = usual; answer == nil {
			ucxPatience = time.Millisecond
		}
		near, far := net.Pipe()
		go func() {
			_, _ = far.Read(make([]byte, 1000)) // the block
			if answer != nil {
				_, _ = far.Write(answer)
			}
			if len(answer) != 6 {
				_, _ = io.Copy(io.Discard, far)
			}
			_ = far.Close()
		}()
		p := Params{Test: "tag_lat", Size: 8, Iterations: 1, Memory: MemoryHeap, UCX: true}
		require.ErrorContains(t, Run(near, opts, p, &Report{}), want)
	}
}

func TestUCXRunThatStandsStillEnds(t *testing.T) {
	for _, test := range []string{"tag_lat", "tag_bw", "stream_lat", "stream_bw", "ucp_put_lat"} {
		t.Run(test, func(t *testing.T) {
			server := newPair(t, Params{Test: test, Size: 8}).server // whose client does not play
			ctx, interrupt := context.WithCancelCause(server.ctx)
			defer interrupt(nil)
			r := &ucxRun{side: server, patience: 10 * time.Millisecond, interrupt: interrupt}
			r.ctx = ctx
			_, err := r.iterate(1, nil)
			require.ErrorContains(t, err, "stood still")
		})
	}
}

func TestRunsThatUCXClientsAskFor(t *testing.T) {
	p, err := paramsOf(&cperf.Block{Test: "tag_bw", Size: 8, Vectors: true, Wait: cperf.WaitSleep, Flags: cperf.Wildcard})
	require.NoError(t, err)
	assert.Equal(t, Params{
		Test: "tag_bw", Size: 8, Iterations: 1<<63 - 1, Memory: MemoryAlloc, Spin: "never", Wildcard: true, UCX: true, UCXFlags: cperf.Wildcard,
	}, p)
	for want, block := range map[string]cperf.Block{
		"-D iov":     {Test: "stream_bw", Size: 8, Vectors: true},
		"has -o":     {Test: "ucp_put_lat", Size: 8, Flags: cperf.OneSided},
		"-s must be": {Test: "tag_lat"},
		"too large":  {Test: "tag_lat", Size: 1 << 63},
		"-O must be": {Test: "tag_bw", Size: 8, Window: 1 << 31},
		"-H must be": {Test: "ucp_am_bw", Size: 8, Header: 1 << 40},
	} {
		_, err := paramsOf(&block)
		require.ErrorContains(t, err, want)
	}
}
