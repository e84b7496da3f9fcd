package confined_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/gtest/internal/child"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestMain(m *testing.M) {
	child.Main(func() error {
		g := guest{remotes: map[string]*ucp.Remote{}, memories: map[string]*ucp.Memory{}}
		return child.Serve(func(o order) (a answer, _ error) {
			if err := g.obey(o, &a); err != nil {
				a.Err, a.Limit, a.Unreachable = err.Error(), errors.Is(err, ucs.ErrLimit), errors.Is(err, ucs.ErrUnreachable)
			}
			return a, nil
		})
	})
	m.Run()
}

type order struct {
	Verb, Name string
	N          int
	Data       []byte
}

type answer struct {
	Err, Text          string
	Limit, Unreachable bool
	Data               []byte
	N                  int
	Process            *ucp.Process
}

// guest is a child process. An order that fails leaves it with what it had.
type guest struct {
	node     *ucp.Context
	worker   *ucp.Worker
	listener *ucp.Listener
	ep       *ucp.Endpoint
	file     *os.File
	memories map[string]*ucp.Memory
	remotes  map[string]*ucp.Remote
}

func keep[T any](place **T) func(*T, error) error {
	return func(v *T, err error) error {
		if err == nil {
			*place = v
		}
		return err
	}
}

func (g *guest) obey(o order, a *answer) (err error) {
	const rights = ucp.RemoteRead | ucp.RemoteWrite
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	switch mem := g.memories[o.Name]; o.Verb {
	case "context":
		return keep(&g.node)(ucp.NewContext(ucp.Options{Config: gtest.Env(os.Environ()...)}))
	case "worker":
		if err = keep(&g.worker)(g.node.NewWorker(ucp.WorkerOptions{})); err == nil {
			a.Data = g.worker.Address()
		}
	case "alloc", "register":
		if o.Verb == "alloc" {
			mem, err = g.node.Alloc(o.N, rights)
		} else {
			mem, err = g.node.Register(make([]byte, o.N), rights)
		}
		if err == nil {
			g.memories[o.Name], a.Data = mem, mem.Export()
		}
	case "publish":
		if mem, err = g.node.Alloc(len(o.Data), ucp.RemoteRead); err == nil {
			copy(mem.Bytes(), o.Data)
			g.memories[o.Name], a.Data = mem, mem.Export()
		}
	case "memfd", "file", "reopen":
		return g.obeyAboutFile(o, a)
	case "get":
		a.Data = make([]byte, o.N)
		return g.remotes[o.Name].Get(ctx, 0, a.Data)
	case "peek":
		a.Data = mem.Bytes()[:regionSize]
	case "free":
		return mem.Close()
	case "listen":
		return g.listen(cmp.Or(o.Name, "127.0.0.1:0"), a)
	case "accept":
		if err = keep(&g.ep)(g.listener.Accept(ctx)); err == nil {
			a.Process = g.ep.Value().(*ucp.Process)
		}
	case "close":
		return g.ep.Close()
	case "await":
		<-g.ep.Done()
		return g.ep.Err()
	case "connect":
		return keep(&g.ep)(g.worker.Connect(ctx, o.Data))
	case "dial":
		return keep(&g.ep)(g.worker.Dial(ctx, o.Name))
	case "import":
		var r *ucp.Remote
		if r, err = g.ep.Import(ctx, o.Data); err == nil {
			g.remotes[o.Name] = r
		}
	case "drop":
		return g.remotes[o.Name].Close()
	case "send":
		var plan ucp.Plan
		plan, err = g.ep.ExplainSend(o.Data)
		a.Text = transportOf(plan)
		return errors.Join(err, g.ep.SendTag(ctx, 1, o.Data))
	case "send from":
		return g.ep.SendTag(ctx, 1, mem.Bytes()[:o.N])
	case "receive":
		a.Data = make([]byte, o.N)
		_, err = g.worker.RecvTag(ctx, 1, ^uint64(0), a.Data)
	case "put":
		return roundTrip(ctx, g.remotes[o.Name], a)
	default:
		return confine(o, a)
	}
	return err
}

// listen keeps each client's process with its endpoint.
func (g *guest) listen(address string, a *answer) error {
	admit := func(_ context.Context, c ucp.Client) (any, error) { return c.Process, nil }
	err := keep(&g.listener)(g.worker.ListenWith(address, ucp.ListenOptions{Admit: admit}))
	if err == nil {
		a.Text = g.listener.Addr().String()
	}
	return err
}

func transportOf(plan ucp.Plan) string {
	name, _, _ := strings.Cut(strings.Join(plan.Lanes, "+"), "/")
	return name
}

func roundTrip(ctx context.Context, r *ucp.Remote, a *answer) error {
	src, dst := make([]byte, regionSize), make([]byte, regionSize)
	rand.Read(src)
	if err := r.Put(ctx, 0, src); err != nil {
		return err
	}
	if err := r.Get(ctx, 0, dst); err != nil || !bytes.Equal(src, dst) {
		return fmt.Errorf("the bytes did not come back: %w", err)
	}
	plan, err := r.Explain(ucp.OpPut, src)
	a.Text, a.Data = transportOf(plan), src
	return err
}
