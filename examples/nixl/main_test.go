package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestServeAndPeek(t *testing.T) {
	t.Setenv("UCX_NET_DEVICES", "lo")
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, []string{"serve", "127.0.0.1:0"}, out)) }()
	lines := bufio.NewScanner(printed)
	require.True(t, lines.Scan(), lines.Err())
	_, address, _ := strings.Cut(lines.Text(), " listens at ")

	var peeked strings.Builder
	require.NoError(t, run(ctx, []string{"peek", address}, &peeked))
	require.Contains(t, peeked.String(), `begins with "hello from ucxgo"`)
	require.True(t, lines.Scan(), lines.Err())
	require.Regexp(t, `^"peek-\d+" says "peeked"$`, lines.Text())

	stop()
	require.False(t, lines.Scan())
	require.NoError(t, lines.Err())
	require.ErrorContains(t, run(t.Context(), []string{"poke"}, io.Discard), "usage")
}
