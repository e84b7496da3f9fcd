package tcp_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucp"
)

// segments counts those with data that the open sockets of this process have sent.
func segments(t *testing.T) (count int) {
	files, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	for _, file := range files {
		fd, err := strconv.Atoi(file.Name())
		require.NoError(t, err)
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			count += int(info.Data_segs_out)
		}
	}
	return count
}

func TestABurstOfEmulatedOperationsSharesWrites(t *testing.T) {
	const length, size = 64, 8
	a, b := newNode(t, true), newNode(t, false)
	ep, ctx, buf := a.Connect(b), t.Context(), make([]byte, length*size)
	remote := a.Import(ep, b.Alloc(len(buf), ucp.RemoteRead|ucp.RemoteWrite))
	var blocks []ucp.Block
	for at := 0; at < len(buf); at += size {
		blocks = append(blocks, ucp.Block{Remote: remote, Offset: uint64(at), Data: buf[at:][:size]})
	}
	transfers := func(start func(uint64, []byte) (ucp.Request, error)) func() {
		return func() {
			var requests []ucp.Request
			for _, block := range blocks {
				request, err := start(block.Offset, block.Data)
				require.NoError(t, err)
				requests = append(requests, request)
			}
			for _, request := range requests {
				require.NoError(t, request.Wait(ctx))
			}
		}
	}
	posts := func(post func(ucp.Block) error) func() {
		return func() {
			for _, block := range blocks {
				require.NoError(t, post(block))
			}
			require.NoError(t, ep.Flush(ctx))
		}
	}
	for name, burst := range map[string]func(){
		"puts":           transfers(remote.StartPut),
		"gets":           transfers(remote.StartGet),
		"posted puts":    posts(func(b ucp.Block) error { return remote.PostPut(ctx, b.Offset, b.Data) }),
		"posted atomics": posts(func(b ucp.Block) error { return remote.PostAtomic64(ctx, b.Offset, ucp.OpAdd, 1) }),
		"a put batch":    func() { require.NoError(t, ep.PutBatch(ctx, ucp.Batch{Blocks: blocks})) },
		"a get batch":    func() { require.NoError(t, ep.GetBatch(ctx, ucp.Batch{Blocks: blocks})) },
	} {
		// A poll of the background goroutine may cut any one burst. The count has the answers too.
		fewest := 2 * length
		for try := 0; try < 100 && fewest > length/4; try++ {
			before := segments(t)
			burst()
			fewest = min(fewest, segments(t)-before)
		}
		require.Positive(t, fewest, name)
		require.LessOrEqual(t, fewest, length/4, name)
	}
}
