package peertest_test

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

const readWrite = ucp.RemoteRead | ucp.RemoteWrite

// network is what joins the worker under test and its peers.
type network struct {
	tls   string    // UCX_TLS
	rdma  bool      // on ibmock
	clock ucs.Clock // the worker's, if it is not the system's
	c     bool      // the peers speak C UCX's protocol
	// adapter gives the worker a port on ibmock, while the peers keep to tcp.
	adapter bool
	// tapped lets a test alter what the worker receives, through rig.ownTap.
	tapped bool
	// withholdKeys is the option of that name.
	withholdKeys bool
}

var (
	cOverTCP = network{tls: "tcp", c: true}
	cOverUD  = network{tls: "ud_v", rdma: true, c: true}
	// The peers have verbs, which sends the same packets, and call it ud_mlx5.
	cOverMlx5 = network{tls: "ud_x", rdma: true, c: true}
	cOverRC   = network{tls: "rc_v", rdma: true, c: true}
)

// rig is the worker under test, and what its peers share.
type rig struct {
	*gtest.Node
	network
	t        *testing.T
	settings []string
	logs     *observer.ObservedLogs // of the worker under test
	fabric   *gtest.Fabric          // nil unless rdma or adapter
	random   *rand.ChaCha8
	activeID uint16
	guards   [][]byte
	peers    []*peer
	listener *ucp.Listener
	ownTap   *tap
	tap      *tap     // of the worker that plays the ucxgo peers
	stops    []func() // for the scripted C peers, which outlive the worker
}

func newRig(t *testing.T, n network, settings ...string) *rig {
	r := &rig{network: n, t: t, random: rand.NewChaCha8([32]byte{})}
	// With so long a timeout, no hang ends by itself.
	r.settings = append([]string{"UCX_TLS=" + n.tls, "UCX_PEER_TIMEOUT=10m", "UCX_RNDV_THRESH=512"}, settings...)
	if n.rdma || n.adapter {
		r.fabric = gtest.NewFabric(t, ibmock.RoCEHost())
	}
	t.Cleanup(func() {
		for _, stop := range r.stops {
			stop()
		}
	})
	if ownPeer := n.tls == "self"; ownPeer || n.tapped {
		r.ownTap = newTap()
		r.ownTap.joining.Store(r.newPeer(&r.ownTap.caller))
		r.peers[0].forward = math.MaxInt
		r.Node = r.newNode(r.ownTap.wrap(r.newTransports()))
		r.ownTap.node = r.Node
		if ownPeer {
			r.tap = r.ownTap
		}
	} else {
		r.Node = r.newNode(r.newTransports())
	}
	t.Cleanup(func() { // or after a failure, the worker's Close would wait for what is pending
		for _, p := range r.peers {
			if p.ep != nil {
				_ = p.ep.Shutdown(r.expired())
			}
		}
	})
	return r
}

// newTransports returns those of a further process, or of a further host on ibmock.
func (r *rig) newTransports() []uct.Transport {
	if r.rdma {
		return []uct.Transport{ucp.RDMATransport(r.fabric.NewHost())}
	}
	if r.adapter {
		return []uct.Transport{tcp.New(), ucp.RDMATransport(r.fabric.NewHost())}
	}
	return ucp.DefaultTransports()
}

// newNode also checks that the node logs the end of each endpoint whose opening it has logged.
func (r *rig) newNode(transports []uct.Transport) *gtest.Node {
	core, logs := observer.New(zap.InfoLevel)
	r.logs = cmp.Or(r.logs, logs)
	r.t.Cleanup(func() {
		assert.Eventually(r.t, func() bool {
			return logs.FilterMessage("endpoint opened").Len() == logs.FilterMessage("endpoint ended").Len()
		}, patience, time.Millisecond)
	})
	return gtest.NewNode(r.t, ucp.Options{
		AllowEmulation: true, AllowCPeers: r.c, Config: gtest.Env(r.settings...), Transports: transports, Clock: r.clock,
		Logger:       zap.New(core),
		WithholdKeys: r.withholdKeys,
	})
}

// ctx bounds one wait.
func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	return ctx
}

// expired is a context that has ended.
func (r *rig) expired() context.Context {
	ctx, cancel := context.WithCancel(r.t.Context())
	cancel()
	return ctx
}

// newID returns a tag, or an id of a peer's own, that no other peer can hit upon.
func (r *rig) newID() uint64 { return r.random.Uint64()>>1 | 1 }

// newActiveID leaves a gap, so that no message with one damaged bit has another's id.
func (r *rig) newActiveID() uint16 {
	r.activeID++
	return r.activeID<<8 | r.activeID&0xff
}

func (r *rig) randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = r.random.Read(b) // it cannot fail
	return b
}

var canary = bytes.Repeat([]byte{0xca}, 256)

// guard puts canaries at both ends of room, and returns what lies between them. The
// result's capacity covers the second canary, as that of a user's slice might.
func (r *rig) guard(room []byte) []byte {
	end := len(room) - len(canary)
	copy(room, canary)
	copy(room[end:], canary)
	r.guards = append(r.guards, room[:len(canary)], room[end:])
	return room[len(canary):end]
}

// buffer returns n bytes of the heap, between canaries.
func (r *rig) buffer(n int) []byte { return r.guard(make([]byte, n+2*len(canary))) }

// mappedBuffer returns n bytes of a region with remote rights, between canaries.
func (r *rig) mappedBuffer(n int) []byte { return r.guard(r.Alloc(n+2*len(canary), readWrite).Bytes()) }

// checkAndClose checks the canaries, and that the worker can be closed.
func (r *rig) checkAndClose() {
	r.t.Helper()
	closed := make(chan error, 1)
	go func() { closed <- r.Worker.Close() }()
	require.NoError(r.t, await(r.t, closed, "Worker.Close"))
	damaged := slices.IndexFunc(r.guards, func(g []byte) bool { return !bytes.Equal(g, canary) })
	assert.Equal(r.t, -1, damaged, "the worker wrote outside a buffer")
}
