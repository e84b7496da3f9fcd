package confined_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const regionSize = 16 << 10

// process is the test's handle on a guest, which ends when its input does.
type process struct {
	t   *testing.T
	pid int
	in  *json.Encoder
	out *json.Decoder

	address []byte
	keys    map[string][]byte
}

func start(t *testing.T, attributes *syscall.SysProcAttr, env ...string) *process {
	cmd := exec.Command(os.Args[0])
	cmd.SysProcAttr, cmd.Stderr = attributes, t.Output()
	cmd.Env = append([]string{
		guestVariable + "=1", "PATH=" + os.Getenv("PATH"), "UCX_NET_DEVICES=lo", "UCX_CMA_ALLOW_PTRACE=y",
	}, env...)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return &process{t: t, pid: cmd.Process.Pid, in: json.NewEncoder(in), out: json.NewDecoder(out), keys: map[string][]byte{}}
}

func (p *process) tell(o order) { require.NoError(p.t, p.in.Encode(o)) }

func (p *process) hear() (a answer) {
	require.NoError(p.t, p.out.Decode(&a))
	return a
}

func (p *process) try(o order) answer {
	p.tell(o)
	return p.hear()
}

func (p *process) do(o order) answer {
	p.t.Helper()
	a := p.try(o)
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
	a := p.try(order{Verb: "put", Name: region})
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
			require.Regexp(p.t, "no zero-copy path.*"+path, got, region)
		}
	}
}
