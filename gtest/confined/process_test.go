package confined_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest/internal/child"
)

const regionSize = 16 << 10

// process is the test's handle on a guest.
type process struct {
	*child.Process[order, answer]
	t       *testing.T
	address []byte
	keys    map[string][]byte
}

func start(t *testing.T, env ...string) *process { return startWith(t, child.Options{Env: env}) }

func startWith(t *testing.T, o child.Options) *process {
	o.Env = append([]string{"UCX_NET_DEVICES=lo", "UCX_CMA_ALLOW_PTRACE=y"}, o.Env...)
	return &process{Process: child.Start[order, answer](t, o), t: t, keys: map[string][]byte{}}
}

func (p *process) hear() answer {
	a, err := p.Hear()
	require.NoError(p.t, err)
	return a
}

func (p *process) do(o order) answer {
	p.t.Helper()
	a := p.Ask(o)
	require.Empty(p.t, a.Err, o.Verb)
	return a
}

// open makes a context, a worker, and the regions "alloc" and "register".
func (p *process) open() *process {
	p.do(order{Verb: "context"})
	p.address = p.do(order{Verb: "worker"}).Data
	for _, kind := range []string{"alloc", "register"} {
		p.keys[kind] = p.do(order{Verb: kind, Name: kind, N: regionSize}).Data
	}
	return p
}

func (p *process) connection() order { return order{Verb: "connect", Data: p.address} }

func (p *process) importOf(region string) order {
	return order{Verb: "import", Name: region, Data: p.keys[region]}
}

// send returns the transport that a message took.
func (p *process) send(to *process) string {
	text := []byte("from one to the other")
	path := p.do(order{Verb: "send", Data: text}).Text
	require.Equal(p.t, text, to.do(order{Verb: "receive", N: len(text)}).Data)
	return path
}

// put returns the transport that reached an imported region, or else the error.
func (p *process) put(owner *process, region string) string {
	a := p.Ask(order{Verb: "put", Name: region})
	if a.Err != "" {
		return a.Err
	}
	require.True(p.t, bytes.Equal(a.Data, owner.do(order{Verb: "peek", Name: region}).Data))
	return a.Text
}

// paths are what messages, an Alloc and a heap region take. For a region it may
// be a part of the ErrNoZeroCopy instead.
type paths struct{ messages, alloc, heap string }

var best = paths{"shm", "shm", "cma"}

// expect imports the owner's regions over the latest endpoint, and uses all paths.
func (p *process) expect(owner *process, want paths) {
	p.t.Helper()
	p.do(owner.importOf("alloc"))
	p.do(owner.importOf("register"))
	p.expectImported(owner, want)
}

func (p *process) expectImported(owner *process, want paths) {
	p.t.Helper()
	require.Equal(p.t, want.messages, p.send(owner))
	for region, path := range map[string]string{"alloc": want.alloc, "register": want.heap} {
		if got := p.put(owner, region); path == "shm" || path == "cma" {
			require.Equal(p.t, path, got, region)
		} else {
			require.Regexp(p.t, "(?s)no zero-copy path.*"+path, got, region)
		}
	}
}
