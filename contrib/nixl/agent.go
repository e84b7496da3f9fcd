// Package nixl makes a Go program an agent of NIXL, the transfer library of inference
// stacks. Its peers are programs that use NIXL's UCX backend, and other agents of this package.
//
// An [Agent] registers host memory, and gives its [Agent.Metadata] to its peers. One that has
// loaded a peer's metadata can read and write that peer's memory, which may be a GPU's, and
// send it notifications. Peers are known by name.
//
// NIXL authenticates nobody. Whoever reaches an agent's ports can send it notifications under
// any name, and whoever has its metadata can reach its memory. Use a network that you trust.
//
// All methods may be called from any goroutine. Contexts, buffers and errors are as in
// package ucp: test an error with [errors.Is] and the statuses of package ucs.
package nixl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// ErrUnknownPeer means that the agent has not loaded a peer of that name, or has forgotten it.
var ErrUnknownPeer = errors.New("unknown peer")

// Options configure an [Agent]. The zero value forbids emulation, so that transfers with
// NIXL need RDMA.
type Options struct {
	// UCP is for the agent's own context. The agent adds AllowCPeers, which rules a Secret
	// out, and sets UCX_RNDV_THRESH to inf.
	UCP ucp.Options
	// Spin says whether the agent polls or sleeps while it waits.
	Spin ucp.SpinPolicy
}

// Agent is a named party to transfers.
type Agent struct {
	name   string
	node   *ucp.Context
	worker *ucp.Worker
	log    *warnings
	inbox  *inbox
	limits socketLimits
	idle   idleConns

	life    context.Context //nolint:containedctx // ends when Close begins
	endLife context.CancelFunc
	// tasks are the goroutines that Close waits for. One starts under mu, while life lasts.
	tasks sync.WaitGroup

	// loading is held, before mu, to add, change or remove a peer's metadata.
	loading sync.Mutex

	mu     sync.Mutex
	memory map[*Memory]struct{}
	// sections returns memory as the metadata lists it. A change of memory makes it nil.
	sections func() []byte
	peers    map[string]peer
	held     int           // the peers' weights together
	loaded   chan struct{} // closed and replaced when a peer is added
}

const maxName = 1024

func checkName(name string) error {
	if name == "" || len(name) > maxName {
		return fmt.Errorf("%w: an agent's name has 1 to %d bytes, not %d", ucs.ErrInvalid, maxName, len(name))
	}
	return nil
}

// NewAgent opens the devices, and with tcp a port on each. No peer may have the same name.
func NewAgent(name string, o Options) (*Agent, error) {
	err := checkName(name)
	if strings.Contains(name, frameMark) {
		err = fmt.Errorf("%w: NIXL's socket cannot carry a name that contains %q", ucs.ErrInvalid, frameMark)
	}
	if err != nil {
		return nil, wrap("new agent", "", err)
	}
	o.UCP.AllowCPeers = true
	// NIXL takes no rendezvous, and no sender should wait for its peer's Receive.
	o.UCP.Config.Settings = append(slices.Clip(o.UCP.Config.Settings), config.Firm("RNDV_THRESH", "inf"))
	node, err := ucp.NewContext(o.UCP)
	if err != nil {
		return nil, err
	}
	// NIXL closes its endpoint when it forgets us, which must not end ours.
	worker, err := node.NewWorker(ucp.WorkerOptions{CErrorMode: ucp.CErrorModePeer, CNoReplyFlag: true, CUnpaired: true, Spin: o.Spin})
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	a := &Agent{
		name: name, node: node, worker: worker, log: &warnings{zap: o.UCP.Logger, slog: o.UCP.Slog}, limits: defaultLimits,
		memory: map[*Memory]struct{}{}, peers: map[string]peer{}, loaded: make(chan struct{}),
	}
	a.inbox = newInbox(worker, a.log)
	a.life, a.endLife = context.WithCancel(context.Background())
	return a, nil
}

// Name returns the name by which peers know the agent.
func (a *Agent) Name() string { return a.name }

// Stats returns the counters of the agent's worker, which show how its transfers travel.
func (a *Agent) Stats() ucp.Stats { return a.worker.Stats() }

// Close ends [Agent.Serve], and closes the agent's connections and memory as
// [ucp.Context.Close] does. It tells no peer to forget the agent; see [Agent.Invalidate].
func (a *Agent) Close() error {
	a.mu.Lock()
	a.endLife()
	clear(a.peers)
	clear(a.memory)
	a.sections = nil
	a.mu.Unlock()
	a.idle.close()
	err := a.node.Close()
	a.tasks.Wait()
	return err
}

func (a *Agent) closed() bool { return a.life.Err() != nil }

var errClosed = fmt.Errorf("the agent was %w", ucs.ErrClosed)

// wrap names the operation and the peer of an error, which may be nil.
func wrap(op, peer string, err error) error {
	if err == nil {
		return nil
	}
	if peer != "" {
		peer = fmt.Sprintf("%.64q", peer)
	}
	return &ucs.OpError{Op: op, Peer: peer, Err: err}
}
