package perf

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pair is a client and a server, with a context each, joined over shared memory.
type pair struct{ client, server *side }

func newPair(t *testing.T, p Params) pair {
	t.Helper()
	p.Iterations, p.Memory = 1, MemoryAlloc
	near, far := net.Pipe()
	var sides [2]*side
	var wg sync.WaitGroup
	for i, c := range []*control{newControl(near, "server"), newControl(far, "client")} {
		var n node
		t.Cleanup(func() { assert.NoError(t, n.close(c.finish(nil))) })
		require.NoError(t, n.open(ucp.Options{Config: config.Options{Environ: []string{"UCX_TLS=posix"}, Files: []string{}}}, &p))
		wg.Go(func() {
			var err error
			sides[i], err = join(c, &n, &p, i == 0)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	require.False(t, t.Failed())
	return pair{sides[0], sides[1]}
}

// play plays one round and returns the client's error.
func (p pair) play(n uint64) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		_, err := p.server.exchange(message{Kind: kindRound})
		if err == nil {
			err = p.server.followRound(n)
		}
		if err != nil {
			_ = p.server.control.finish(err) // tells the client
		}
	})
	_, err := p.client.leadRound(n, nil)
	if err != nil {
		return p.client.control.finish(err)
	}
	return nil
}

func TestNoAllocationPerIteration(t *testing.T) {
	const n = 1000
	for _, test := range Tests() {
		for _, p := range []Params{{Window: 1}, {Window: 8}, {Window: 1, Verify: true}} {
			p.Test, p.Size = test.Name, 8
			t.Run(fmt.Sprint(p.Test, p.Window, p.Verify), func(t *testing.T) {
				pair := newPair(t, p)
				// A round's control messages allocate about 50 times, and pools grow
				// whenever more messages wait than ever before.
				least := float64(n)
				for try := 0; try < 10 && least >= n/4; try++ {
					least = min(least, testing.AllocsPerRun(1, func() { require.NoError(t, pair.play(n)) }))
				}
				assert.Less(t, least, n/4.0)
			})
		}
	}
}
